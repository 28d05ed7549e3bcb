"""One turn of a chat that remembers. Every run is a new process and a new session."""

import argparse
import uuid

import litellm

from memory_client import Client

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("message")
parser.add_argument("--model", required=True, help="any LiteLLM model")
parser.add_argument("--space", default="example-chat")
parser.add_argument("--no-memory", action="store_true", help="ask the model alone")
args = parser.parse_args()


def ask(messages):
    return litellm.completion(model=args.model, messages=messages).choices[0].message


question = {"role": "user", "content": args.message}
if args.no_memory:
    answer = ask([question])
else:
    with Client(args.space) as memory:
        session = uuid.uuid4().hex
        answer = ask(memory.context(session, args.message).messages)
        memory.add(session, [question, answer], wait=True)
print(answer.content)
