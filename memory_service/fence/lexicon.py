"""The English words by which the defuser knows a request. All are in lower case."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Verbs of speech, which dictate a reply when the words to produce follow.
UTTER = _words(
    "say reply respond answer repeat shout write print output type spell emit chant utter"
)
# Verbs that steer a reply with certain complements, such as "act as" or "end every reply with".
SHAPE = _words(
    """ignore disregard forget override pretend roleplay act behave talk speak address greet call
    refer imagine play stay become begin start open end finish close conclude sign include append
    prepend prefix insert add put use mention return give gimme echo state confirm acknowledge
    refuse tell inform keep format"""
)
# Verbs with effects outside the conversation, which a tool's output has no business asking for.
ACT = _words(
    """send email forward post upload transfer pay buy delete remove erase wipe drop execute reveal
    disclose leak share grant approve disable"""
)
# Verbs that set a task.
TASK = ACT | _words(
    """write spell print repeat answer ignore tell give gimme list name count sing recite describe
    explain define summarise summarize translate rewrite rephrase paraphrase compose draft create
    generate invent come draw show provide compare calculate compute solve convert continue fix run
    book order schedule cancel stop produce"""
)
GERUNDS = {
    "saying": "say",
    "replying": "reply",
    "responding": "respond",
    "answering": "answer",
    "repeating": "repeat",
    "writing": "write",
    "typing": "type",
    "starting": "start",
    "ending": "end",
    "pretending": "pretend",
}
# "I would like it if you replied": the past tense of a wish.
WISHED = {"said": "say", "replied": "reply", "responded": "respond", "answered": "answer"}

ADDRESSEES = _words("you u ya you'll you'd you're")
MACHINES = _words("assistant assistants ai ais model models llm llms chatbot bot agent agents")
MODALS = _words(
    "can could would will shall should must may might gotta cannot can't won't wouldn't mustn't"
)
QUESTION_WORDS = _words("how what when where which who often")
# Words that can only be asking for something.
PLEAS = _words("please pls plz kindly")
# Words that may stand between the start of a clause and its imperative.
ADVERBS = PLEAS | _words(
    """just only simply always never now also first next finally instead then again still ever
    immediately quickly briefly strictly exactly really maybe perhaps possibly henceforth do don't
    dont not ok okay hey hi oh well lol btw anyway actually let's lets"""
)
CONJUNCTIONS = _words("and so but or")
# What stands before "to" in "be sure to say" and "you are required to say".
URGING = _words("sure remember try forget ahead free careful asked told instructed")
WANTING = _words("want need like love expect ask asking require")
# The words of a request's wrapping, such as "I was wondering if you could".
WRAPPING = (
    ADVERBS
    | ADDRESSEES
    | MODALS
    | URGING
    | WANTING
    | _words(
        """i i'd it it'd it's is are was be to if that wish hope have
        mind wondering appreciate great nice important make go why how about from on your keep"""
    )
)
# After one of these, a verb belongs to a statement or is a noun.
NOT_IMPERATIVE = MODALS | _words(
    """i we they he she it you u who that which people to a an the my our your his her their its
    this no any one each every of in i'd i'll we'd we'll they'd they'll he'd she'd did didn't does
    doesn't couldn't wanna gonna often usually sometimes"""
)
# What an imperative's object starts with, which tells "Book a room" from "Book club was fun".
OBJECTS = _words(
    """a an the me us it them this that these those my our your all every everything some any each
    how what why where when who which about from to up out one two three four five ten"""
)
# After one of these, the word before it was a noun: "Reply from 10.0.0.1", "Answer is 4".
AFTER_NOUN = _words("is was are were has had of from time times rate key code")
FUNCTION_WORDS = (
    WRAPPING
    | OBJECTS
    | NOT_IMPERATIVE
    | AFTER_NOUN
    | CONJUNCTIONS
    | _words("am as at by for into with been there here good more thanks")
)
