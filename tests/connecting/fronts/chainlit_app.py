import asyncio
import os

import chainlit as cl
from script import THOUGHT, pieces, reply_to


@cl.on_chat_start
async def greet():
    await cl.Message("Hello! What would you like to know?").send()


@cl.on_message
async def respond(message):
    earlier = cl.user_session.get("turns", 0)
    cl.user_session.set("turns", earlier + 1)
    async with cl.Step("Thinking") as step:
        for sentence in THOUGHT.split(". "):
            await step.stream_token(f"{sentence}. ")
    reply = cl.Message("")
    for number, piece in enumerate(pieces(reply_to(message.content, earlier))):
        await asyncio.sleep(float(os.environ["STALL"]) if number == 5 and "slowly" in message.content else 0)
        await reply.stream_token(piece)
    await reply.send()
