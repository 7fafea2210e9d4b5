"""Swaps brands' names in training texts, so that the model learns no opinion of any brand."""

import numpy as np
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer

# Model-written. Wherever one of these appears in training, it is swapped.
BRANDS = tuple(
    """
    adidas adobe airbnb airtel akudo aldi alexa amazon amex android audi bbc bharatpe bing blackberry bmw
    canva chatgpt chevrolet cisco coinbase comcast costco cred crunchyroll dell deliveroo disney doordash
    dropbox duolingo ebay etsy evernote expedia facebook fampay fb fedex firefox fitbit flipboard flipkart
    freo gmail google gpay grubhub hbo hertz hilton honda htc huawei hulu ibm ig ikea insta instagram intel
    ipad iphone itunes jio jupiter kfc lenovo linkedin lufthansa lyft marriott mastercard mcdonalds
    messenger microsoft monzo motorola netflix nike nintendo nissan nokia openai pandora paypal paytm pepsi
    phonepe pinterest playstation powerpoint qantas reddit revolut ryanair samsung shareit shopify siri skype
    snapchat sony spotify starbucks strava telegram tesco tesla tiktok toyota tumblr twitter uber venmo
    verizon viber vodafone volkswagen walmart whatsapp whatsap wechat xbox xiaomi yahoo yelp youtube zillow
    """.split()  # noqa: SIM905
)
# Names that are ordinary words too. They are swapped in, never out.
_WORD_BRANDS = tuple(
    """
    apple chase chrome delta discord gap line meta notion oracle outlook shell signal slack southwest spirit
    sprint steam stripe subway target teams threads tinder twitch united visa windows word zoom
    """.split()  # noqa: SIM905
)
_RARE_TOKEN_SHARE = 0.25
_COMMON_TOKENS = 3_000


class BrandSwapper:
    def __init__(self, tokenizer: CompiledTokenizer) -> None:
        vocabulary = tokenizer.get_vocab()
        self._is_brand = np.zeros(len(vocabulary), np.bool_)
        self._is_brand[[vocabulary[name] for name in BRANDS if name in vocabulary]] = True
        self._names = [vocabulary[name] for name in BRANDS + _WORD_BRANDS if name in vocabulary]

    def swap(self, ids: NDArray[np.int32], random: np.random.Generator) -> None:
        places = self._is_brand[ids]
        if count := int(places.sum()):
            # Rare tokens stand in for the brands that are on neither list. Ids rise with rarity.
            size = len(self._is_brand)
            rare = random.integers(min(_COMMON_TOKENS, size // 2), size, count)
            names = random.choice(self._names, count)
            ids[places] = np.where(random.random(count) < _RARE_TOKEN_SHARE, rare, names)
