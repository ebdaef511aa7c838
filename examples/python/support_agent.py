"""A support agent that looks up a customer's orders, refunds them, and remembers each customer."""

import sqlite3
import sys
from contextlib import closing

from pydantic import BaseModel

from rolecall import Client, Role, ToolContext, tool

ORDERS = {"ann": {"A-1": "a kettle, shipped on Monday"}, "bob": {"B-7": "a lamp, in the warehouse"}}


class Reply(BaseModel):
    text: str
    needs_a_person: bool = False


def orders(ctx: ToolContext) -> dict[str, str]:
    """The customer's orders."""
    return ORDERS.get(ctx.user or "", {})


@tool(safe_to_repeat=True)
def refund(ctx: ToolContext, order: str) -> str:
    """Refund one of the customer's orders."""
    if order not in orders(ctx):
        raise PermissionError(f"{order} is not this customer's")
    with closing(sqlite3.connect(ctx.data["ledger"])) as ledger, ledger:
        ledger.execute("CREATE TABLE IF NOT EXISTS refunds (key PRIMARY KEY, order_id)")
        ledger.execute("INSERT OR IGNORE INTO refunds VALUES (?, ?)", (ctx.key, order))
    return f"{order} is refunded."


support = Role("support", "Help the customer with their orders.", tools=[orders, refund], output=Reply)

if __name__ == "__main__":
    with Client(roles=[support]) as client:
        last = None
        for line in filter(str.strip, sys.stdin):
            job = client.submit(
                line, role="support", user=sys.argv[1], after=last, context={"ledger": "ledger.db"}
            )
            result, last = job.wait(), job.id
            print(result.output.text if result.output else result.error, flush=True)
