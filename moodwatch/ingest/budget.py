"""A paid source's monthly cap. Money is reserved in the store before a request, so a crash cannot hide it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from moodwatch.ingest.http import SourceError
from moodwatch.store.database import Store
from moodwatch.store.sources import MICRODOLLARS, add_spending, spent_microdollars


@dataclass
class Reservation:
    """The request may ask for `items`. Once the reply is read, set it to the number that came."""

    items: int


class Budget:
    """`dollars` caps what all feeds of `source` spend together, past ones included."""

    def __init__(
        self, store: Store, source: str, dollars: float | None, clock: Callable[[], datetime]
    ) -> None:
        self.microdollars = None if dollars is None else round(dollars * MICRODOLLARS)
        self._store = store
        self._source = source
        self._clock = clock
        self._last_answer_was_lost = False

    @contextmanager
    def reserve(self, price_microdollars: int, *, fewest: int, most: int) -> Iterator[Reservation]:
        """Pay for as many items as the cap allows, and get back what the request surely did not use."""
        now, cap = self._clock(), self.microdollars or 0
        # A lost answer stays charged in full, so a service that hangs is only asked for the least.
        most = fewest if self._last_answer_was_lost else most
        with self._store.writing() as connection:
            reserved = min(
                most, (cap - spent_microdollars(connection, self._source, now)) // price_microdollars
            )
            if reserved < fewest:
                raise SourceError(
                    f"this month's budget of ${cap / MICRODOLLARS:,.2f} is used up, "
                    f"counting every {self._source} source; "
                    "raise monthly_budget_dollars, or reading resumes next month"
                )
            add_spending(connection, self._source, reserved * price_microdollars, now)
        reservation = Reservation(reserved)
        try:
            yield reservation
            self._last_answer_was_lost = False
        except SourceError as error:
            if error.maybe_served:
                self._last_answer_was_lost = True
            else:
                reservation.items = 0
            raise
        finally:
            with self._store.writing() as connection:
                add_spending(
                    connection, self._source, (reservation.items - reserved) * price_microdollars, now
                )
