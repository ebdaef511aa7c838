"""Puts an event of a job's log into words."""

from rolecall.protocol.messages import Event
from rolecall.text import counted, one_line


def describe(event: Event) -> str:
    payload = event.payload
    match event.action:
        case "submit":
            return one_line(payload["goal"])
        case "assign":
            again = f" again, round {payload['round']}" if payload["round"] > 1 else ""
            return f"sent to the {event.receiver}{again}: {one_line(payload['task']['instruction'])}"
        case "start":
            return "started"
        case "reply":
            return f"{payload['purpose'] or 'thought'}: {payload['thought']}" if payload["thought"] else ""
        case "tool":
            return f"{payload['tool']} {payload['subject']}".strip() + (
                " (failed)" if payload["failed"] else ""
            )
        case "test" | "setup":
            files = f" {payload['files']}" if "files" in payload else ""
            part = f", only {counted(count, 'test')}" if (count := payload.get("selected")) else ""
            verb = "reusing an identical run of" if payload.get("reused") else "running"
            return f"{verb} `{payload['command']}`{files}{part}"
        case "recall":
            return (
                "; ".join(f"recalled: {one_line(entry['text'], 80)}" for entry in payload["entries"])
                or payload["error"]
            )
        case "report":
            verdict = f" ({payload['verdict']})" if "verdict" in payload else ""
            problems = " ".join(payload.get("check", {}).get("problems", ()))
            return f"finished{verdict}: {one_line(problems or payload['summary'], 160)}"
        case "fail":
            return f"failed: {one_line(payload['error'], 160)}" if payload["kind"] != "fatal" else "failed"
        case "ask":
            return f"asks: {one_line(payload['text'], 200)}"
        case "delegate":
            roles = ", ".join(dict.fromkeys(each["role"] for each in payload["subtasks"]))
            return f"hands {counted(len(payload['subtasks']), 'subtask')} to {one_line(roles)}"
        case "decide":
            return one_line(payload["text"], 200) or ("approved" if payload["approved"] else "rejected")
        case "tell":
            return f"the user says: {one_line(payload['text'], 200)}"
        case "retry":
            return f"retried {one_line(payload.get('feedback', ''))}".strip()
        case "end":
            return str(payload["state"])
    return f"{event.action}: {one_line(str(payload.get('reason', '')), 200)}"
