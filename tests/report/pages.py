"""Writing reports, and reading them in a browser."""


def save(shell, name, *runs):
    return shell.write(name, "".join(run.model_dump_json() + "\n" for run in runs)).name


def checked(shell, contract, *runs):
    """The page of `check`."""
    done = shell(
        "check", save(shell, "runs.jsonl", *runs), "--contract", shell.write("c.yaml", contract), "--html", "r.html"
    )
    assert done.code in (0, 1), done
    return shell.folder / "r.html"


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def is_on_screen(page, selector):
    """All of it, and with nothing in front of it."""
    return page.locator(selector).evaluate("""(element) => {
        const box = element.getBoundingClientRect();
        return box.top >= 0 && box.bottom <= innerHeight && element.contains(document.elementFromPoint(box.left + 9, box.top + 9));
    }""")


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def map_of(page):
    """Each node, tool and edge of the team's picture, with whether it was reached."""
    page.wait_for_selector(".map .picture svg")
    titles = page.locator(".map .picture :is(.node, .tool, .edge) > title").all_text_contents()
    return {name: not state.startswith("never") for name, state in (title.rsplit(": ", 1) for title in titles)}
