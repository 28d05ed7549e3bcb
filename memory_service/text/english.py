"""English stop words and irregular forms, for the keyword analyser.

Words of other languages pass through unchanged.
"""

_STOP_WORDS = """
a about above after again all also am an and any anything are as at be because been before being
between both but by can could did do does doing done during each either else ever for from had has
have having he her here hers herself him himself his how i if in into is it its itself just let
many me might more most much must my myself no nor not of off on once only onto or other our ours
ourselves out over own please same shall she should so some something such than that the their
theirs them themselves then there these they this those through to too under until up upon us very
was we were what when where whether which while who whom whose why will with would yet you your
yours yourself aren't can't couldn't didn't doesn't don't hadn't hasn't haven't isn't shouldn't
wasn't weren't won't wouldn't
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# A question says "buy" where its answer says "bought", and a stemmer cannot join the two. Forms
# that are mostly other words ("left", "rose", "bit", "ground") are not listed.
_IRREGULAR = """
become became, begin began begun, bite bitten, blow blew blown, break broke broken, bring brought,
build built, burn burnt, buy bought, catch caught, choose chose chosen, come came, deal dealt,
dig dug, draw drew drawn, dream dreamt, drink drank drunk, drive drove driven, eat ate eaten,
fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown,
forget forgot forgotten, forgive forgave forgiven, freeze froze frozen, get got gotten,
give gave given, go went gone goes, grow grew grown, hang hung, hear heard, hide hid hidden,
hold held, keep kept, know knew known, lead led, learn learnt, lend lent, lose lost, make made,
mean meant, meet met, overcome overcame, pay paid, ride rode ridden, run ran, say said,
see saw seen, seek sought, sell sold, send sent, shake shook shaken, shoot shot, show shown,
sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood,
steal stole stolen, swim swam swum, take took taken, teach taught, tear tore torn, tell told,
think thought, throw threw thrown, understand understood, wake woke woken, wear wore worn, win won,
write wrote written, child children, foot feet, knife knives, man men, mouse mice, shelf shelves,
tooth teeth, wife wives, woman women
"""
BASE_FORMS = {
    form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms
}
