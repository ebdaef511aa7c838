from rolecall_workers.checks.suite import tested
from rolecall_workers.guided.tester import guide
from rolecall_workers.roles.role import Role
from rolecall_workers.tools import WRITING

ROLE = Role(
    prompt=(
        "You are the tester on a team. Where the tests do not yet cover the goal, add some, in a new file,"
        " that fail without the change. Take each expected value from the goal, never from what the code"
        " returns. Do not fix the code: leave a correct test failing, and it goes back to the developer."
        " Run the tests, then finish with what you covered. The team's code runs them again and gives the"
        " verdict."
    ),
    tool_names=WRITING,
    max_steps=30,
    guide=guide,
    conclude=tested,
    reads_diff=True,
)
