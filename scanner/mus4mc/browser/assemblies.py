"""Recognise an assembly that UCSC hosts by the lengths of its chromosomes."""

import re
from collections.abc import Sequence

from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.sequence.bases import Positions

_CHROMOSOMES = {
    "mm39": """
        1=195154279 2=181755017 3=159745316 4=156860686 5=151758149 6=149588044 7=144995196 8=130127694 9=124359700
        10=130530862 11=121973369 12=120092757 13=120883175 14=125139656 15=104073951 16=98008968 17=95294699
        18=90720763 19=61420004 X=169476592 Y=91455967""",
    "mm10": """
        1=195471971 2=182113224 3=160039680 4=156508116 5=151834684 6=149736546 7=145441459 8=129401213 9=124595110
        10=130694993 11=122082543 12=120129022 13=120421639 14=124902244 15=104043685 16=98207768 17=94987271
        18=90702639 19=61431566 X=171031299 Y=91744698""",
    "ce11": "I=15072434 II=15279421 III=13783801 IV=17493829 V=20924180 X=17718942",
    "ce10": "I=15072423 II=15279345 III=13783700 IV=17493793 V=20924149 X=17718866",
    "dm6": "2L=23513712 2R=25286936 3L=28110227 3R=32079331 4=1348131 X=23542271 Y=3667352",
    "sacCer3": """
        I=230218 II=813184 III=316620 IV=1531933 V=576874 VI=270161 VII=1090940 VIII=562643 IX=439888 X=745751
        XI=666816 XII=1078177 XIII=924431 XIV=784333 XV=1091291 XVI=948066""",
}
KNOWN_ASSEMBLIES = tuple(_CHROMOSOMES)
_LEAST_SHARE = 0.9  # of a genome's bases; the rest may be scaffolds
_ACCESSION = re.compile(r"[A-Z]{2}_?\d{6}\.\d+")


def recognise_assembly(names: Sequence[str], lengths: Positions) -> str | None:
    """Return UCSC's name for a genome, or None if UCSC would not know its lengths or its contigs' names.

    UCSC takes chr1, 1 and a chromosome's accession alike.
    """
    for assembly, table in _CHROMOSOMES.items():
        chromosomes, their_lengths = zip(*(entry.split("=") for entry in table.split()), strict=True)
        by_name = ContigMatcher(chromosomes, assembly)
        by_length = {int(length): number for number, length in enumerate(their_lengths)}
        known_bases = 0
        for name, length in zip(names, lengths.tolist(), strict=True):
            if length in by_length and (by_name.find(name) == by_length[length] or _ACCESSION.fullmatch(name)):
                known_bases += length
        if known_bases >= _LEAST_SHARE * lengths.sum() > 0:
            return assembly
    return None
