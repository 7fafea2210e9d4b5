import pytest

from moodwatch.masking import mask


@pytest.mark.parametrize(
    "address", ["a@example.com", "first.last+tag@mail.example.co.uk", "UPPER_9@Example.ORG", "é@exämple.de"]
)
def test_addresses_are_masked(address):
    assert mask(f"Write to {address}.") == "Write to [email]."


@pytest.mark.parametrize(
    "number",
    [
        *("+1 202 555 0143", "(202) 555-0143", "202-555-0143", "202.555.0143", "2025550143", "555-0143"),
        *("+44 (0)20 7946 0958", "06.39.98.12.34", "06 39 98 12 34", "+12025550143", "07700 900123"),
    ],
)
@pytest.mark.parametrize("before", ["Call ", "Tel:", "no.", "number-", "phone", "\n", ""])
def test_phone_numbers_are_masked(before, number):
    assert mask(f"{before}{number}, thanks") == f"{before}[phone], thanks"


@pytest.mark.parametrize(
    "text",
    [
        "Version 289.0.0.77.109 crashes, 2.25.17.80 did not",
        "Broken since 2023-07-05 12:30 and again on 05.07.2023 14:00",
        "I lost $1500000 and 1,250,000 coins",
        "Used it 2019-2023, error 0x80070005",
        "See https://example.com/status/1234567890123?id=1234567890",
        "Thanks @support, meet me @ 5.30",
    ],
)
def test_other_numbers_and_handles_stay(text):
    assert mask(text) == text


def test_masking_twice_changes_nothing_more():
    once = mask("a@example.com or 202-555-0143/202-555-0144")
    assert once == mask(once) == "[email] or [phone]/[phone]"
