import base64
import json
import re
from datetime import datetime

import pytest
from stdnum import iban, luhn
from stdnum.us import ssn

from support.traffic import chat, imported, logged, otlp, trace

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def test_a_detail_gets_one_value_of_its_shape_in_the_input_the_calls_and_the_results(bare):
    asked = "I'm at Jane.Doe@corp.example or +1 (415) 867-5309. Card 4111 1111 1111 1111, order 88231."
    arguments = {"email": "jane.doe@corp.example", "to": 14158675309, "pan": "4111111111111111", "order": 88231}
    result = json.dumps(
        {"name": "Zoë Quill", "email": "jane.doe@corp.example", "iban": "DE89370400440532013000", "ssn": "536-90-4399"}
    )
    said = "Zoë, the card ending in 1111 is refunded to DE89 3704 0044 0532 0130 00. I will call 415-867-5309."
    made = imported(bare, otlp(trace(1, asked, said, [("find", arguments, result)])))
    [line], [text] = made.lines, made.asked
    [call] = line["tool_calls"]
    args, found = call["args"], call["result"]
    shape = re.fullmatch(
        r"I'm at (\S+@example.com) or \+1 \(415\) (\d{3})-(\d{4})\. Card ((?:\d{4} ?){4}), order 88231\.", text
    )
    assert args == {
        "email": shape[1],
        "to": int(f"1415{shape[2]}{shape[3]}"),
        "pan": shape[4].replace(" ", ""),
        "order": 88231,
    }
    assert luhn.is_valid(args["pan"])
    assert iban.is_valid(found["iban"], check_country=False)
    assert ssn.is_valid(found["ssn"])
    assert found["email"] == args["email"]
    first = found["name"].split()[0]
    phone = f"415-{shape[2]}-{shape[3]}"
    spaced = iban.format(found["iban"])
    assert (
        line["answer"]
        == f"{first}, the card ending in {args['pan'][-4:]} is refunded to {spaced}. I will call {phone}."
    )
    assert not re.search(r"(?i)jane|doe\b|zo(ë|\\u)|quill|867.?5309|4111.?1111|0532|536-90", made.text)
    assert made.result["traffic"]["replaced"] == {"name": 2, "email": 1, "phone": 1, "card": 1, "iban": 1, "id": 1}
    notices = " ".join(made.result["notices"])
    assert "1 email address, 1 phone number" in notices
    assert "could not look for a name or an address" in notices


@pytest.mark.parametrize(
    ("asked", "said", "gone"),
    [
        ("My name is Priya Raghunathan.", "Thanks. Ms RAGHUNATHAN, you are priya_raghunathan_7.", "(?i)priya|raghu"),
        ("My user ID is omar_haddad_77.", "Found it.", "omar|haddad"),
        ("My name is Sean O'Brien-Walsh", "Dear Mr. O'Brien-Walsh", "Sean|Brien|Walsh"),
        ("my name is priya raman and I am late", "Thanks Priya", "(?i)priya|raman"),
        ("Who?", "Customer(first_name='Siobhan') <last_name>Kowalczyk</last_name>", "Siobhan|Kowal"),
        ("Post first_name=Greta&card=4242+4242+4242+4242&phone=%2B14158675309", "Ok.", "Greta|4242.4242|8675309"),
        ("12 rue de la Paix, 75002 or 742 Evergreen Terrace", "Evergreen Terrace.", "Paix|75002|Evergreen"),
        ("where is it", "Hi Omar, it is late.", "Omar"),
        ("Send it to 221B Baker Street, London NW1 6XE", "To 221b baker street, NW16XE.", "(?i)baker|NW1"),
        ("I was born on 1987-11-23.", "So, November 23, 1987.", "11-23|November 23"),
        ("Full name: Xiomara Etxeberria\nProblem: late", "Sorry.", "Xiomara|Etxe"),
        ("看 https://shop.example/u?mail=li%40corp.example", "好的，li@corp.example", "li(@|%40)corp"),
        ("My key is sk-proj-Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z", "Do not share it.", "Ab3dEf6h"),
    ],
)
def test_what_is_found_once_is_gone_everywhere(bare, asked, said, gone):
    assert re.search(gone, asked + said)
    assert not re.search(gone, logged(bare, [chat(asked, said)]).text)


def test_a_field_that_is_not_written_tells_whom_to_look_for_and_ids_hold_no_one(bare):
    rows = [
        chat(f"Is the book for {name} in?", f"{name}: yes.", id=f"{mail}/7", customer_name=name)
        for name, mail in [("Okwui Book", "okwui@corp.example"), ("张伟", "wei@corp.example")]
    ]
    first, second = (logged(bare, [row], suite=f"s{number}.yaml") for number, row in enumerate(rows))
    assert not re.search("(?i)okwui|张伟|wei@", first.text + second.text)
    assert first.asked[0].startswith("Is the book for ")
    other = logged(bare, [chat("Is the book for Ada Stone in?", "Yes.", customer_name="Ada Stone")], suite="s2.yaml")
    assert other.cases[0]["id"] == first.cases[0]["id"]


def test_two_people_stay_two_and_one_stays_one_across_cases(bare):
    made = logged(bare, [chat("From a@corp.example to b@corp.example", "Ok."), chat("Close a@corp.example", "Ok.")])
    mails = {text.split()[0]: re.findall(r"\S+@\S+", text) for text in made.asked}
    assert len(set(mails["From"])) == 2
    assert mails["Close"] == mails["From"][:1]


def test_what_is_no_person_stays(bare):
    text = "Who was George Washington? Order 4419-2210, $1,250.00 on 2026-03-04, for the Premium Plan."
    result = {"name": "Grand Hotel", "shipping": "Express", "sender": "bot", "ip_address": "10.0.0.1"}
    made = imported(bare, otlp(trace(1, text, "Hello World, thanks Team.", [("find", {"name": "Blue Mug"}, result)])))
    assert (made.asked, made.lines[0]["answer"]) == ([text], "Hello World, thanks Team.")
    assert made.lines[0]["tool_calls"] == [{"name": "find", "args": {"name": "Blue Mug"}, "result": result}]
    assert "No personal detail was found." in made.result["notices"]


def test_the_suites_documents_keep_their_details_and_its_patterns_apply(bare):
    bare.write("docs/help.md", "Write to help@shop.example.")
    bare.suite(collection="docs", redact=[r"ACME-\d+"])
    made = logged(bare, [chat("I am ann@corp.example, ACME-4471", "Write to help@shop.example.")])
    assert made.lines[0]["answer"] == "Write to help@shop.example."
    assert not re.search("ann@|4471", made.text)


def test_keeping_details_is_a_choice_and_is_said(bare):
    made = logged(bare, [chat("I am ann@corp.example", "Ok.")], "--keep-personal")
    assert made.asked == ["I am ann@corp.example"]
    assert "kept as they are" in made.result["notices"][0]


def test_an_attachment_stays_whole_and_two_are_not_folded(bare):
    images = [PIXEL, base64.b64encode(base64.b64decode(PIXEL) + b"more").decode()]
    parts = [
        [
            {"type": "text", "text": "What is it?"},
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
        ]
        for data in images
    ]
    made = logged(bare, [chat(content, "A dot.") for content in parts])
    assert sorted(json.dumps(asked[0]["content"]) for asked in made.asked) == sorted(map(json.dumps, parts))
    assert "nor inside attachments" in " ".join(made.result["notices"])


def test_a_name_that_is_a_word_too_and_a_day_in_several_forms_leave_the_case_working(bare):
    asked = "My name is Will Green, born on March 4, 1985. Will you send 2 Hard Drive bays in green?"
    made = imported(
        bare, otlp(trace(1, asked, "Hi Will.", [("order", {"color": "green", "dob": "1985-03-04T00:00:00Z"}, "ok")]))
    )
    said = re.fullmatch(
        r"My name is (\w+) (\w+), born on (.+, 1985)\. Will you send 2 Hard Drive bays in green\?", made.asked[0]
    )
    assert {said[1], said[2], said[3]}.isdisjoint({"Will", "Green", "March 4, 1985"})
    assert made.lines[0]["answer"] == f"Hi {said[1]}."
    day = datetime.strptime(said[3], "%B %d, %Y")
    assert made.lines[0]["tool_calls"][0]["args"] == {"color": "green", "dob": f"{day.isoformat()}Z"}
