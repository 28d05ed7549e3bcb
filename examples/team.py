"""Two agents share one space. The planner never sees the report, only the scout's notes."""

import argparse

import litellm

from memory_client import Client

REPORT = """Visited the Harbour Hall today. It seats 140 people. It is free on 12 June, but not on
19 June. The lift is broken, so wheelchair users need the ramp at the north door."""
QUESTION = "On which date can we book the Harbour Hall, and how do wheelchair users get in?"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", required=True, help="any LiteLLM model")
parser.add_argument("--space", default="example-team")
args = parser.parse_args()


def ask(prompt):
    messages = [{"role": "user", "content": prompt}]
    return litellm.completion(model=args.model, messages=messages).choices[0].message.content


def scout():
    facts = ask(f"List the facts in this report, one a line, each naming the venue.\n\n{REPORT}")
    with Client(args.space) as memory:
        for fact in filter(str.strip, facts.splitlines()):
            memory.remember(fact, agent="scout", wait=True)
            print(f"scout: {fact}")


def planner():
    with Client(args.space) as memory:
        notes = memory.recall(QUESTION, filter={"agent": "scout"})
        plan = ask(f"{notes.context}\n\n{QUESTION}")
        memory.remember(plan, agent="planner", key="venue-plan", wait=True)
        print(f"planner: {plan}")


scout()
planner()
