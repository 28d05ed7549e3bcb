"""One turn of an OpenAI Agents SDK agent that remembers. Every run is a new session."""

import argparse
import asyncio
import uuid

from agents import Agent, RunConfig, Runner

from memory_client import AsyncClient
from memory_client.adapters.openai_agents import MemorySession

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("message")
parser.add_argument("--model", required=True, help="one of OpenAI's models")
parser.add_argument("--space", default="example-openai-agents")
args = parser.parse_args()


async def main():
    agent = Agent(name="Assistant", model=args.model)
    async with AsyncClient(args.space) as memory:
        session = MemorySession(memory, uuid.uuid4().hex, on_error="continue")
        config = RunConfig(call_model_input_filter=session.add_memory)
        result = await Runner.run(agent, args.message, session=session, run_config=config)
    print(result.final_output)


asyncio.run(main())
