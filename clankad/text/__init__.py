"""Words, sentences, dates and sizes of text."""
