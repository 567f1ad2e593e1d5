"""Reduce a word to what its inflections share. The script picks the language."""

import re
import unicodedata
from functools import cache

import Stemmer

_SCRIPTS = (
    ("\u0370", "\u03ff", "greek"),
    ("\u0400", "\u052f", "russian"),
    ("\u0600", "\u06ff", "arabic"),
    ("\u0900", "\u097f", "hindi"),
)
_ACCENT = re.compile("[\u0300-\u036f]")
# What no suffix rule reaches. Forms that are words in their own right, as "left", are not here.
_IRREGULAR = """begin:began:begun break:broke:broken bring:brought build:built buy:bought
    catch:caught child:children choose:chose:chosen come:came draw:drew:drawn drive:drove:driven
    eat:ate:eaten fall:fell:fallen feel:felt find:found fly:flew:flown forget:forgot:forgotten
    freeze:froze:frozen get:got:gotten give:gave:given go:went:gone:goes grow:grew:grown hang:hung
    hear:heard hide:hid:hidden hold:held index:indices keep:kept know:knew:known lose:lost
    make:made mean:meant meet:met override:overrode:overridden overwrite:overwrote:overwritten
    pay:paid person:people rebuild:rebuilt rewrite:rewrote:rewritten run:ran say:said see:saw:seen
    sell:sold send:sent show:shown sleep:slept speak:spoke:spoken spend:spent stand:stood
    steal:stole:stolen stick:stuck take:took:taken teach:taught tell:told think:thought
    throw:threw:thrown understand:understood wake:woke:woken win:won write:wrote:written"""
_BASE = {
    form: base for base, *forms in (e.split(":") for e in _IRREGULAR.split()) for form in forms
}


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)


def plain(word: str) -> str:
    """Without accents, which people leave out when they type."""
    if word.isascii():
        return word
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", word.casefold()))
    # Turkish writes a capital I for the dotless one.
    bare = bare.replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
    return unicodedata.normalize("NFC", bare) or word


def stem(word: str) -> str:
    """`word` is in lower case."""
    for first, last, language in () if word.isascii() else _SCRIPTS:
        if first <= word[0] <= last:
            return plain(_stemmer(language).stemWord(word)) or word
    word = plain(word)
    return str(_stemmer("english").stemWord(_BASE.get(word, word)))
