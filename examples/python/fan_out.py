"""Finds a trip's cities, has each one looked into at the same time, and sums them up in a typed result."""

import sys

from pydantic import BaseModel

from rolecall import Client, Role


class Trip(BaseModel):
    sights: dict[str, str]
    best_city: str


scout = Role("scout", "List the cities that the trip should visit.", output=list[str])
guide = Role("guide", "Name a city's best sight, and say why.")
PLAN = {
    "tasks": [
        {"id": "cities", "role": "scout", "instruction": "Choose the cities."},
        {"id": "sights", "role": "guide", "instruction": "Look into {{item}}.", "for_each": "{{cities}}"},
    ]
}

if __name__ == "__main__":
    with Client(roles=[scout, guide]) as client:
        result = client.submit(sys.argv[1], plan=PLAN, output=Trip).wait()
        print(repr(result.output or result.error))
