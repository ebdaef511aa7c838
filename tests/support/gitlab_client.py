"""Holds requests and replies to two clients for GitLab: the library Gitbeaker, and GitLab's own `glab`.

Each exchange becomes a call of Gitbeaker. TypeScript checks its arguments and the mock's reply against the
library's types. Then the calls run, and each must make the request that Rolecall made.
"""

import json
import re
import subprocess
from urllib.parse import parse_qsl

import yaml

from support.github_schemas import PACKAGES
from support.mock_forge import typed
from support.mock_gitlab import ISSUE, PROJECT, REQUEST

# A name in braces is an argument. The fields that remain are the options, which come last.
CALLS = {
    "GET /user": "Users.showCurrentUser()",
    "GET /users": "Users.all({options})",
    "GET /users/{user_id}": "Users.show({user_id})",
    f"GET {PROJECT}": "Projects.show({id})",
    f"GET {PROJECT}/members/all/{{user_id}}": "ProjectMembers.show({id}, {user_id},"
    " {{includeInherited: true}})",
    f"GET {PROJECT}/issues": "Issues.all({{projectId: {id}, {fields}}} satisfies Of<AllIssuesOptions>)",
    f"GET {ISSUE}": "Issues.show({iid}, {{projectId: {id}}})",
    f"GET {ISSUE}/resource_label_events": "IssueLabelEvents.all({id}, {iid}, {options})",
    f"GET {ISSUE}/notes": "IssueNotes.all({id}, {iid}, {options})",
    f"POST {ISSUE}/notes": "IssueNotes.create({id}, {iid}, {body}, {options})",
    f"DELETE {ISSUE}/notes/{{note_id}}": "IssueNotes.remove({id}, {iid}, {note_id})",
    f"GET {REQUEST}/notes": "MergeRequestNotes.all({id}, {iid}, {options})",
    f"POST {REQUEST}/notes": "MergeRequestNotes.create({id}, {iid}, {body}, {options})",
    f"DELETE {REQUEST}/notes/{{note_id}}": "MergeRequestNotes.remove({id}, {iid}, {note_id})",
    f"GET {PROJECT}/merge_requests": "MergeRequests.all({{projectId: {id}, {fields}}}"
    " satisfies Of<AllMergeRequestsOptions>)",
    f"GET {REQUEST}": "MergeRequests.show({id}, {iid})",
    f"POST {PROJECT}/merge_requests": "MergeRequests.create({id}, {source_branch}, {target_branch}, {title},"
    " {options})",
    f"PUT {REQUEST}": "MergeRequests.edit({id}, {iid}, {options})",
    f"GET {PROJECT}/repository/commits/{{sha}}": "Commits.show({id}, {sha})",
    f"GET {PROJECT}/repository/commits/{{sha}}/statuses": "Commits.allStatuses({id}, {sha},"
    " {options} satisfies Paging as {{}})",
    f"GET {PROJECT}/jobs/{{job_id}}/trace": "Jobs.showLog({id}, {job_id})",
}

UNDECLARED_IN_NOTES = {"internal", "position"}

PROGRAM = """
import { AllIssuesOptions, AllMergeRequestsOptions, Gitlab, PaginationRequestOptions } from "@gitbeaker/core";
import { createRequesterFn } from "@gitbeaker/requester-utils";

// Any of the declared fields and no others. The client's types are not exact about which may be null.
type Some<T> = null | (T extends (infer Item)[] ? Some<Item>[] : T extends object
  ? { [Key in keyof T as string extends Key ? never : Key]?: Some<T[Key]> } : T);

// Some calls take any option, and one lacks the options for paging that all of GitLab's lists have.
type Paging = PaginationRequestOptions<"offset">;
type Of<Options> = Options & Paging & { projectId: string };

const sent: unknown[] = [];
const requesterFn = createRequesterFn(async (_, options) => options, async (path, options: any) => {
  const url = new URL(`${options.prefixUrl.replace(/\\/$/, "")}/${path}`);
  const body = JSON.parse(options.body ?? "{}");
  sent.push([options.method, url.pathname, options.searchParams ?? "", body]);
  return { body: {} as any, headers: {}, status: 200 };
});
const api = new Gitlab<false>({ host: "http://127.0.0.1", token: "none", requesterFn });
const answers = <T>(call: Promise<T>) => (reply: Some<T>) => call;

async function main() {
CALLS
  console.log(JSON.stringify(sent));
}
main();
"""


def check(exchanges, folder):
    (folder / "node_modules").symlink_to(PACKAGES)
    (folder / "calls.ts").write_text(PROGRAM.replace("CALLS", "\n".join(map(_statement, exchanges))))
    options = ["--strict", "--skipLibCheck", "--target", "es2022", "--module", "node16"]
    for command in (["node", PACKAGES / "typescript/bin/tsc", *options, "calls.ts"], ["node", "calls.js"]):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    theirs = [
        [method, path, dict(parse_qsl(query)), body] for method, path, query, body in json.loads(done.stdout)
    ]
    assert theirs == [[each.method, each.path, each.query, each.body or {}] for each in exchanges]


def _statement(exchange):
    template = CALLS[exchange.route]
    given = (
        exchange.names | {name: typed(text) for name, text in exchange.query.items()} | (exchange.body or {})
    )
    values = {name: json.dumps(value) for name, value in given.items()}
    rest = {name: value for name, value in values.items() if f"{{{name}}}" not in template}
    fields = ", ".join(f"{re.sub('_(.)', lambda end: end[1].upper(), name)}: {rest[name]}" for name in rest)
    call = template.format(**values, fields=fields, options=f"{{{fields}}}")
    reply = exchange.reply if exchange.status < 300 else None
    if exchange.route.endswith("/notes") and isinstance(reply, list):
        reply = [{name: note[name] for name in note.keys() - UNDECLARED_IN_NOTES} for note in reply]
    return f"await answers(api.{call})({json.dumps(reply)});"


def glab(repo, folder, search_path, *arguments):
    """Returns what `glab` reads from the mock. It is set to call no other host."""
    host = repo.server.url.removeprefix("http://")
    hosts = {"127.0.0.1": {"api_protocol": "http", "api_host": host, "token": repo.server.tokens["bot"]}}
    config = {
        "check_update": False,
        "telemetry": False,
        "no_prompt": True,
        "host": "127.0.0.1",
        "hosts": hosts,
    }
    (folder / "config.yml").write_text(yaml.safe_dump(config))
    (folder / "config.yml").chmod(0o600)
    done = subprocess.run(
        ["glab", *map(str, arguments), "--repo", f"http://127.0.0.1/{repo.name}", "--output", "json"],
        cwd=folder,
        env={"PATH": search_path, "HOME": str(folder), "GLAB_CONFIG_DIR": str(folder)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)
