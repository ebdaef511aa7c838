"""A report as one HTML page that loads nothing and runs nothing."""

from collections.abc import Iterator
from html import escape

from rolecall.client.reports.charts import Chart, charts_of
from rolecall.markdown import Element

_HEAD = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 16px/1.55 system-ui, sans-serif; overflow-wrap: break-word; }
body { max-width: 48rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; display: block; overflow-x: auto; }
th, td { border-bottom: 1px solid #8886; padding: .3rem .8rem; text-align: start; }
pre { background: #8882; padding: .8rem; overflow-x: auto; }
li { margin: .3rem 0; }
figure { margin: 1.5rem 0; display: grid; grid-template-columns: fit-content(35%) 1fr auto; gap: .4rem; }
figcaption { grid-column: 1 / -1; font-weight: 600; }
figure i { display: block; height: 100%; background: #3b76c4; print-color-adjust: exact; }
</style>
"""


def html_of(report: Element, draws_charts: bool) -> bytes:
    title = next(report.all("h1")).text
    return f"{_HEAD}<title>{escape(title)}</title>\n{''.join(_markup(report, draws_charts))}\n".encode()


def _markup(element: Element, draws_charts: bool) -> Iterator[str]:
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in element.attributes.items())
    yield f"<{element.tag}{attributes}>"
    for child in element.children:
        yield from [escape(child)] if isinstance(child, str) else _markup(child, draws_charts)
    yield {"br": "\n", "hr": ""}.get(element.tag, f"</{element.tag}>")
    if element.tag == "table" and draws_charts:
        yield from map(_figure, charts_of(element))


def _figure(chart: Chart) -> str:
    amounts = [0, *(bar.amount for bar in chart.bars)]
    least, span = min(amounts), (max(amounts) - min(amounts)) or 1
    rows = (
        f"<span>{escape(bar.label)}</span>"
        f'<span><i style="margin-left: {(min(bar.amount, 0) - least) / span:.1%};'
        f' width: {abs(bar.amount) / span:.1%}"></i></span><span>{escape(bar.text)}</span>'
        for bar in chart.bars
    )
    return f"<figure><figcaption>{escape(chart.title)}</figcaption>{''.join(rows)}</figure>"
