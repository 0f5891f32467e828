"""Mail with its attachments, and mailboxes."""

import mailbox
from email.message import EmailMessage

from searchstore.readers import read_documents


def letter(subject, body):
    message = EmailMessage()
    message["Subject"], message["From"], message["Date"] = subject, "ann@example.org", "1 May 2026 20:00 -0700"
    message["Message-ID"] = f"<{len(body)}@example.org>"
    message.set_content(body)
    return message


def test_attachments_and_their_names_are_read(tmp_path):
    message = letter("Budget", "see attached")
    message.add_attachment("oak,12\n", subtype="csv", filename="prices.csv")
    message.add_attachment(b"\0\1\2", "image", "png", filename="floorplan.png")
    message.add_attachment(letter("Earlier", "walnut"))
    (tmp_path / "a.eml").write_bytes(bytes(message))
    told = []
    (document,) = read_documents(tmp_path / "a.eml", note=told.append)
    assert all(word in document["text"] for word in ("attached", "prices.csv", "oak", "floorplan", "Earlier", "walnut"))
    assert document["title"] == "Budget"
    assert document["date"] == "2026-05-01T20:00:00-07:00"
    assert ["floorplan.png" in each for each in told] == [True]


def test_outlooks_korean_charset_and_html_paragraphs(tmp_path):
    head = b"Subject: =?ks_c_5601-1987?B?yLjAxw==?=\nContent-Type: text/html; charset=ks_c_5601-1987\n\n"
    (tmp_path / "a.eml").write_bytes(head + "<p>똠방</p><p>각하</p>".encode("cp949"))
    (document,) = read_documents(tmp_path / "a.eml")
    assert document["title"] == "회의"
    assert document["text"].split() == ["똠방", "각하"]


def test_a_mailbox_is_its_messages(tmp_path, file_store):
    (tmp_path / "mail").mkdir()
    box = mailbox.mbox(tmp_path / "mail/inbox.mbox")
    for subject, body in (("One", "From here on: oak"), ("둘째", "elm")):
        box.add(letter(subject, body))
    box.close()
    documents = [(each["title"], each["text"].strip()) for each in read_documents(tmp_path / "mail/inbox.mbox")]
    assert documents == [("One", "From here on: oak"), ("둘째", "elm")]
    file_store.sync(tmp_path / "mail")
    assert str(file_store.search("elm")[0].place()) == "message 2"


def test_a_sentence_that_begins_with_from_does_not_begin_a_message(tmp_path):
    body = "From Monday we open at 09:30 daily.\nNote: bring a badge\n"
    (tmp_path / "a.mbox").write_text(f"From ann at example.org  Fri May  1 20:00:00 2026\nSubject: Hours\n\n{body}")
    assert [each["text"].split() for each in read_documents(tmp_path / "a.mbox")] == [body.split()]


def test_headers_are_text_whatever_their_syntax_and_encoding(tmp_path):
    head = "Subject: 회의 안내\nTo: a@b.c, ;, :a@b\nCc: .\nFrom: J.:;x\nMessage-ID: <a@b@c1>\n"
    (tmp_path / "a.eml").write_bytes(f"{head}Content-Type: text/plain; charset=euc-kr\n\n본문".encode("cp949"))
    (document,) = read_documents(tmp_path / "a.eml")
    assert [document[key] for key in ("title", "from", "message_id")] == ["회의 안내", "J.:;x", "a@b@c1"]


def test_a_charset_that_browsers_refuse_is_read(tmp_path):
    head = b"Content-Type: text/plain; charset=iso-2022-kr\n\n"
    (tmp_path / "a.eml").write_bytes(head + "oak 회의".encode("iso-2022-kr"))
    assert [each["text"].strip() for each in read_documents(tmp_path / "a.eml")] == ["oak 회의"]
