"""How much of a long reply reaches each later request."""

from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import MARK, SAMPLE
from rolecall._internal.search.observe.trace import RecordedReply

REPEATS = 500  # of the made-up text, which makes 10,000 characters


def cuts_in(turn: RecordedReply, each: Try) -> dict[str, int]:
    """For each role whose long reply that request has only a part of, about how many characters."""
    text, found = turn.sent.text if turn.sent else "", {}
    for answer in (one for one in each.trace.model_replies if one.at < turn.at):
        marks = MARK.findall(answer.reply.text)
        if len(marks) >= REPEATS and 0 < (count := text.count(marks[-1])) < REPEATS:
            found[answer.point.name] = count * (len(SAMPLE) + 1)
    return found
