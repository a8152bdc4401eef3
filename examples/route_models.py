"""Sends each question to the cheapest model that keeps 90% of the answers right.

Install `openai`, set OPENAI_API_KEY and start `trodden serve`, then: python examples/route_models.py
It makes 200 short, paid calls. On a server with keys, setting the goal takes an admin's.
"""

import random

from openai import OpenAI
from trodden_client import Trodden

# Dollars for a million tokens, in and out.
PRICES = {"gpt-4.1-nano": (0.1, 0.4), "gpt-4.1": (2, 8)}
trodden, openai, rng = Trodden(), OpenAI(), random.Random(0)
goal = {"min_success": 0.9, "max_p95_ms": 5000}
trodden.configure("multiply", paths=[[model] for model in PRICES], goal=goal)

for digits in rng.choices([1, 4], k=200):
    a, b = rng.randrange(10**digits), rng.randrange(10**digits)
    question = f"What is {a} times {b}? Give only the digits."
    with trodden.run("multiply", text=question) as run:
        (model,) = run.path
        reply = openai.chat.completions.create(model=model, messages=[{"role": "user", "content": question}])
        answer, (price_in, price_out) = reply.choices[0].message.content or "", PRICES[model]
        run.cost = (reply.usage.prompt_tokens * price_in + reply.usage.completion_tokens * price_out) / 1e6
        run.success = answer.strip() == str(a * b)
    print(f"{a} x {b} = {answer}, by {model}")
