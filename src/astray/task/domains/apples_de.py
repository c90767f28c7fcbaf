"""The domain `apples-de` is the paper's task in German."""

from astray.task.domain import Domain, made_up, relatives

# None ends in s, x or z, so each genitive takes a plain s.
_NAMES = """Anke Bernd Carla Dieter Elke Frieda Georg Heike Ingo Jutta Katrin Lothar Monika Norbert Olaf Petra Rainer
Sabine Torsten Ulrike Volker Werner Yvonne Achim Birgit Detlef Edith Florian Gisela Holger Ilse Jürgen Kerstin
Ludwig Meike Nadine Otto Philipp Renate Stefan Tanja Uwe Vera Wolfram Gudrun Helmut Silke Rolf"""

APPLES_DE = Domain(
    name="apples-de",
    instruction=(
        "Ermittle die Antwort aus dem Kontext in so wenigen Schritten wie möglich. Schreibe einen Schritt pro Zeile: "
        "einen Wert, den du kennst, die Aussage, die ihn verwendet, und das Ergebnis."
    ),
    names=(
        *_NAMES.split(),
        *made_up(
            "Ba Bo Da Do Fa Go Ha Ho Ja Jo Ka Ko La Lo Ma Mo Na Ra Sa Ta Wa Wo",
            "la li lo ra ri ro ma mi na ni wa wi ta da",
            "bert frid gard helm hild mund mark trud wald ward rich dolf bald lind",
        ),
    ),
    premises={
        "value": "{subject} hat {amount} Äpfel",
        "more": "{subject} hat {amount} Äpfel mehr als {reference}",
        "fewer": "{subject} hat {amount} Äpfel weniger als {reference}",
    },
    denials={
        "value": "{subject} hat nicht {amount} Äpfel",
        "more": "{subject} hat nicht {amount} Äpfel mehr als {reference}",
        "fewer": "{subject} hat nicht {amount} Äpfel weniger als {reference}",
    },
    question="Wie viele Äpfel hat {goal}?",
    step="{reference} hat {start} Äpfel, und {premise}. Also hat {subject} {calculation}={amount} Äpfel.",
    conclusion="Die endgültige Antwort ist {answer}.",
    aside=", aber keinen Hund",
    relatives=relatives("{name}s ", "Mutter Vater Sohn Nachbar Tochter Freund Cousine Lehrerin"),
    phrases={
        "context": "Kontext:",
        "question": "Frage:",
        "answer": "Antwort:",
        "first_step": "{given}\nSchreibe nur den nächsten Schritt.",
        "next_step": "Schreibe nur den nächsten Schritt.",
        "ignore": "Manche Angaben haben nichts mit der Frage zu tun. Ignoriere unwichtige Angaben.",
        "backward": "Suche zuerst in einer Zeile von der Frage aus rückwärts.",
        "search": "Suche:",
        "search_link": " {subject} hängt von {reference} ab,",
        "search_end": " und {subject} ist gegeben.",
        "search_first_step": "{given}\nSuche, und schreibe dann nur den nächsten Schritt.",
        "search_next_step": "Suche, und schreibe dann nur den nächsten Schritt.",
        "direct": (
            "Löse die Aufgabe nicht, und antworte nur mit einem Namen. "
            "Wer wird für die Antwort gebraucht: {subjects}?"
        ),
        "direct_or": " oder ",
        "direct_reply": "Gebraucht wird",
    },
    translated=True,
)
