"""Files that release 0.1.0 imported, and that are now read otherwise."""

from unicodedata import normalize

from tests.importers import samples
from tests.importers.files import lines

RESPONSES = [
    {"role": "user", "content": "Add"},
    {"type": "function_call", "call_id": "c", "name": "add", "arguments": "{}"},
    {"role": "assistant", "content": "<think>Hmm.</think>Done"},
]
FILES = {
    "chatgpt.json": [samples.CHATGPT],
    "claude.json": [samples.CLAUDE, samples.CLAUDE_EDITED],
    "librechat.json": samples.LIBRECHAT | {"messages": samples.LIBRE_MESSAGES[:2]},
    "open-webui.json": samples.WEBUI_CHAT,
    "senders.json": [{"sender": name, "text": "Hi"} for name in ("Claude", "You")],
    "digits.json": [{"role": "user", "content": "A", "created_at": 20240314}, RESPONSES[0]],
    "decomposed.jsonl": normalize("NFD", lines({"role": "user", "content": "Olá"}, RESPONSES[0])),
    "decomposed.md": normalize("NFD", "Évora"),
    "responses.jsonl": lines(*RESPONSES),
}
# The ids that its readers gave, in order.
IDS = {
    "chatgpt.json": [
        "19d3f5b87d96f35e8362",
        "ec722c453c008856b1c8",
        "7c739caf872c0cb9048c",
        "26d168e86b2498a61928",
    ],
    "claude.json": [
        "c26cd077ba7edc73152a",
        "1ae94ea73a0c4df92f43",
        "dededccede03f0f3409c",
        "1cabdb5f49796f7e7e3a",
        "395f9e0ee29abeff7e27",
        "876fcdee0ffe51fc32fc",
    ],
    "decomposed.jsonl": ["6f2d2775e3fac6b6c4dc", "ec0b9d0bba43f6755ad1"],
    "decomposed.md": ["f5e9e2508cd5115afe31"],
    "digits.json": ["657776c0b5d194af1196", "ea53ec05b9595a9f523e"],
    "librechat.json": ["f007a96d867f6387c5ea", "93158d54b09849bd6bc4"],
    "open-webui.json": ["0e0c68f52f13fc52ad49", "c661e9ea004656e5bfe8"],
    "responses.jsonl": ["6d2d3e38e3535f848729", "58e9033afe61a6088c11"],
    "senders.json": ["8297edf6ad5400efc25b", "4a98508592ef596820e4"],
}
