"""Lists the English words that name one relation, so that "my dad" and "my father" are the same person."""

USUAL_WORD = {
    word: usual
    for usual, others in {
        "mother": "mum mom mummy mommy",
        "father": "dad daddy",
        "sister": "sis",
        "grandmother": "grandma granny",
        "grandfather": "grandpa grandad",
        "neighbour": "neighbor",
        "colleague": "coworker",
    }.items()
    for word in others.split()
}
