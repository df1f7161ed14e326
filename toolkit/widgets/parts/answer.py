"""The answer, and the changes that it rests on."""

from collections.abc import Iterator
from typing import Any

from toolkit.common.text import listed
from toolkit.render.plans import plan_headline
from toolkit.widgets.markup import Child, button, h, hint
from toolkit.widgets.part import Part
from toolkit.widgets.pictures.headline import has_random_choice, movement, sentence, verdicts
from toolkit.widgets.state import Answer


class AnswerView(Part):
    """Where the autoscaler settles, how the last change moved that, and Undo and Reset."""

    _needs_cluster = False

    def _build(self) -> list[Any]:
        state = self._state
        self._view = self._panel(undo=state.undo, reset=state.reset, draw=state.draw_again)
        return [self._view]

    def _draw(self) -> None:
        state, answer = self._state, self._state.answer
        if answer is None:
            title = h(".headline", h("strong", "What will the autoscaler do?"))
            self._view.show(title, hint("Open a demo, a dump or a kube context to find out."))
            return
        why = "The autoscaler picks at random among tied options. Compare shows the range of results."
        varies = state.last_run is not None and has_random_choice(state.last_run)
        history = (
            button("The result varies: run again", "draw", look="link", title=why) if varies else None,
            button("Undo", "undo", look="small", disabled=not state.history),
            button("Reset", "reset", look="small", disabled=not state.can_reset, title="Take back every change"),
        )
        run, waiting = state.last_run, answer.run is None and not answer.problem
        words: Child = sentence(run) if run else "No answer" if answer.problem else "Working it out…"
        self._view.show(
            h(".row.nowrap", h("span.grow.clip.faint", answer.scenario.origin.title), history),
            h(".headline", words, role="status", aria_busy=str(waiting).lower()),
            h(".row.verdicts", self._details(answer)),
        )

    def _details(self, answer: Answer) -> Iterator[Child]:
        if answer.problem:
            yield h("span", answer.problem), button("Try again", "retry", look="small")
        elif (gate := answer.gate) is None:
            yield h("span.next", f"Next loop: {plan_headline(answer.plan)}" if answer.plan else "Planning…")
        else:
            yield verdicts(gate, answer.scenario.manifest_warnings)
            if answer.before and answer.cause:
                cause = h("span.clip.faint", f"after {answer.cause}", title=answer.cause)
                yield h(".row.nowrap.moved", movement(answer.before, gate.run), cause)


class ChangesView(Part):
    _needs_cluster = False

    def _build(self) -> list[Any]:
        self._view = self._panel(take_back=self._take_back)
        return [self._view]

    def _take_back(self, revision: int, handle: str | int) -> None:
        if revision == self._state.revision:
            self._state.take_back(handle)

    def _draw(self) -> None:
        state = self._state
        given = state.scenario.read.edits if state.answer else ()
        chips = [h("span.chip", h("span.clip", str(edit), title=f"{edit} (made in Python)")) for edit in given]
        chips += [
            h(
                "span.chip",
                h("span.clip", words, title=words),
                button("✕", "take_back", state.revision, handle, look="link", aria_label=f"Take back {words}"),
            )
            for handle, words in (state.scenario.changes() if state.answer else ())
        ]
        lead = (
            "What if:" if chips else "The controls only ask “what if”. Nothing is changed until you confirm in Execute."
        )
        removed = state.answer and [f"“{words}”" for words in state.answer.removed]
        also = hint(f"Also removed, as it no longer applies: {listed(removed, 3)}.") if removed else None
        self._view.show(h(".row.changes", h("span.faint", lead), chips), also)
