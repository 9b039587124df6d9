"""A small service with a request and a reply of its own shape: `flask --app service run --port 8000`."""

import os

from flask import Flask, request

app = Flask(__name__)
ARTICLES = {
    "return": ("returns", "You can return an item within 30 days."),
    "shipping": ("shipping", "Standard shipping costs 6 euros."),
}


@app.post("/v1/ask")
def ask():
    if request.headers.get("Authorization") != f"Bearer {os.environ['SERVICE_KEY']}":
        return {"error": "wrong key"}, 401
    found = [article for word, article in ARTICLES.items() if word in request.json["question"].lower()]
    hits = [{"source": source, "text": text} for source, text in found]
    return {"result": {"text": hits[0]["text"] if hits else "I do not know.", "hits": hits}}
