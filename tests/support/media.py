"""Small files of each kind that a case can attach."""

import base64
import io
import random
import struct
import wave
import zlib

PDF = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"


def png(seed=0, side=8):
    """Noise, which does not compress: a side of 200 gives 120 kB."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    noise = random.Random(seed)
    rows = b"".join(b"\0" + noise.randbytes(3 * side) for _ in range(side))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")


def wav():
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(random.Random(0).randbytes(4000))
    return file.getvalue()


def b64(content):
    return base64.b64encode(content).decode()


def url(content, media_type="image/png"):
    return f"data:{media_type};base64,{b64(content)}"


def asking(*parts):
    return [{"role": "user", "content": [{"type": "text", "text": "What is it?"}, *parts]}]


def image_part(content):
    return {"type": "image_url", "image_url": {"url": url(content)}}


def parts_sent(request):
    """The bytes of each part that is no text, in a request of OpenAI's Chat Completions."""
    parts = [p for m in request.body["messages"] if isinstance(m["content"], list) for p in m["content"]]
    keys = {"image_url": "url", "input_audio": "data", "file": "file_data"}
    found = (p[p["type"]][keys[p["type"]]] for p in parts if p["type"] != "text")
    return [base64.b64decode(data.rpartition(",")[2]) for data in found]


def text_sent(request):
    contents = (m["content"] for m in request.body["messages"])
    return "\n".join(c if isinstance(c, str) else "\n".join(p.get("text", "") for p in c) for c in contents)
