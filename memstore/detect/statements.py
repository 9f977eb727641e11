"""Private facts stated outright: "Has type 1 diabetes", "is undocumented".

A sentence this short gives the classifier too little to go on, and it is how many agents save a fact.
"""

import re
from functools import cache

_CONDITION = r"""
    diabetes|cancer|leuka?emia|lymphoma|melanoma|asthma|epilepsy|hiv|aids|hepatitis|herpes|lupus|endometriosis
    |crohn'?s|colitis|co?eliac|ibs|copd|pcos|hypertension|high\ blood\ pressure|arthritis|fibromyalgia
    |(?:multiple\ )?sclerosis|cystic\ fibrosis|cerebral\ palsy|down'?s?\ syndrome|dementia|alzheimer'?s
    |parkinson'?s|sleep\ apno?ea|long\ covid|(?:heart|kidney|liver|lung)\ (?:disease|failure|condition)
    |depression|anxiety|bipolar|schizophrenia|ptsd|ocd|adhd|autism|dyslexia|anorexia|bulimia|[a-z]+\ disorder
    |addiction|alcoholism|criminal\ record|(?:felony|dui)\ conviction|[a-z]+\ allergy
"""
_QUALIFIER = r"""
    an?|type|stage|[1-4]|i{1,3}|iv|one|two|severe|mild|chronic|clinical|early|advanced|terminal|gestational
    |post-?partum|post-?natal|rheumatoid|social|breast|lung|skin|prostate|colon|ovarian|pancreatic|had
"""
_STATE = r"""
    diabetic|asthmatic|epileptic|autistic|bipolar|schizophrenic|dyslexic|hiv[ -]positive|terminally\ ill
    |pregnant|infertile|suicidal|an?\ (?:recovering\ )?(?:alcoholic|addict)|on\ (?:dialysis|parole|probation)
    |in\ (?:remission|rehab)|gay|(?:a\ )?lesbian|bisexual|transgender|an?\ (?:asylum\ seeker|convicted\ felon)
"""
_TREATMENT = (
    r"insulin|an\ insulin\ pump|an\ epi-?pen|antidepressants|antipsychotics|methadone|chemo(?:therapy)?"
)
# Things, too, are undocumented or allergic to change, so these need a person or no subject at all.
_PERSON_IS = r"(?:^|^is\ |\b(?:i\ am|i'm|(?:he|she)(?:'s|\ is)|(?:user|patient|client|customer)\ is)\ )"


@cache
def _statement() -> re.Pattern[str]:
    return re.compile(
        rf"""
        \b(?:has|have|had|i've\ got|diagnosed\ with|(?:suffer(?:s|ing)?\ from)|liv(?:es|e|ing)\ with
            |battling|(?:treated|in\ therapy|on\ medication|hospitali[sz]ed|tested\ positive)\ for)
            \ (?:(?:{_QUALIFIER})\ ){{0,3}}(?:{_CONDITION})\b
            (?!\ (?:awareness|research|charit|screening|support|patients))
        |(?:^|\b(?:is|am|i'm|he's|she's|came\ out\ as|identifies\ as)\ )
            (?:\d+\ (?:weeks|months)\ )?(?:{_STATE})
            (?=\s*(?:$|[.,;!]|(?:and|but|so|since|with|for)\b))
        |\b(?:takes|taking|uses|carries|is\ on|am\ on|i'm\ on)\ (?:{_TREATMENT})\b
        |{_PERSON_IS}(?:undocumented(?=\s*(?:$|[.,;!]|and\b))|(?:severely\ |very\ )?allergic\ to\ \w)
        """,
        re.VERBOSE,
    )


_NOBODY_IN_PARTICULAR = re.compile(r"\b(?:if|whether|who|anyone|people|dog|cat|pet|not|never)\b|n't\b")
_CLAUSE_CHARS = 40


def states_private_fact(sentence: str) -> bool:
    """Of a sentence in lower case."""
    return any(
        not _NOBODY_IN_PARTICULAR.search(sentence, max(0, match.start() - _CLAUSE_CHARS), match.start())
        for match in _statement().finditer(sentence)
    )
