"""The English words that the rules know. A word outside these lists makes a rule refuse, not guess."""

from astray.task.english import words

WOMEN = words("""
Abby Abigail Ada Adrianne Agnes Aisha Alexandra Alice Alicia Alison Alyssa Amanda Amber Amy Ana Andrea Angela
Anita Ann Anna Annabelle Anne Annie Arianna Ashlyn Audrey Ava Barbara Beatrice Becca Becky Bella Bernadette
Beth Bethany Betty Bianca Bonnie Brenda Brianna Brittany Brooke Camila Candice Carla Carly Carmen Carol
Caroline Carolyn Carrie Catherine Cecilia Celine Charisma Charlotte Chloe Christina Cindy Claire Clara Colleen
Crista Cynthia Daisy Daphne Deborah Debra Denise Diana Diane Donna Dora Doris Dorothy Edith Elaine Elena Elise
Eliza Elizabeth Ella Ellen Emily Emma Erica Erika Erin Esther Eva Eve Fatima Fiona Freda Freya Gina Gloria
Grace Greta Gretchen Haley Hannah Harriet Heather Heidi Helen Helena Hilda Ingrid Irene Iris Isabel Isabella
Isabelle Jane Janet Jasmine Jen Jenna Jennifer Jenny Jessica Jill Jillian Joan Joanna Joanne Jolene Josie Judy
Julia Julie Karen Kate Katelyn Katherine Kathy Katie Katy Kayla Kimberly Kylie Laura Laurel Lauren Layla Leah
Leila Lillian Lily Linda Lisa Lola Lori Lorie Lorraine Louise Lucy Lydia Maddy Madeline Maggie Mandy Marcia
Marcy Margaret Maria Mariah Marie Marilyn Marissa Martha Mary Maya Meg Megan Melanie Melissa Meredith Mia
Michelle Millie Miriam Molly Monica Nadia Nadine Nancy Naomi Natalie Nicole Nina Nora Octavia Olga Olivia
Ophelia Paige Pam Pamela Patricia Patty Paula Pauline Peggy Polly Priya Rachel Rebecca Regina Rita Rosa Rose
Rosie Ruby Ruth Sadie Sally Samantha Sandra Sara Sarah Sharon Sheila Shelly Sofia Soledad Sophia Sophie Stacy
Stella Sue Susan Suzanne Suzy Svetlana Sybil Sylvie Tanya Tara Tasha Teresa Terri Tiffany Tina Ursula Valerie
Vanessa Vera Vicki Victoria Vivian Wanda Wendy Yvonne Zara Zoe Zoey
""")
MEN = words("""
Aaron Abraham Adam Adrian Ahmed Aiden Alain Albert Alec Alfie Allan Allen Amir Andrew Andy Anthony Archie
Arnold Arthur Ben Benedict Benny Bernard Bert Bill Billy Bob Bobby Boris Brad Brandon Brendan Brett Brian
Bruce Bruno Bryce Caleb Calvin Carl Carlos Carson Chad Charles Chester Clyde Cody Cole Colin Connor Craig Dan
Daniel Darrell Darren Dave David Dean Dennis Derrick Dexter Diego Dominick Donald Duncan Dylan Eddy Edgar
Edward Elijah Elliott Eric Ethan Ezra Felix Frank Fred Frederick Gabriel Garrett Gary George Gerald Gordon
Greg Gunther Gus Harold Harry Hassan Hector Henry Howard Hugo Ian Igor Isaac Ivan Jack Jackson Jacob Jake
Jamal James Jared Jason Jasper Javier Jayden Jeff Jeffrey Jeremy Jerome Jerry Jim Jimmy Joe Joey John Johnny
Jon Jonathan Jorge Jose Joseph Josh Juan Justin Keith Ken Kenny Kevin Kyle Larry Leo Leon Lewis Liam Lloyd
Lucas Luis Luke Manolo Marco Marcus Mario Mark Martin Mason Matt Matthew Max Michael Miguel Mike Mitchell Nate
Nathan Ned Neil Nick Noah Norman Oliver Omar Oscar Owen Pablo Patrick Paul Pedro Pete Peter Philip Quentin
Rafael Ralph Randy Ravi Ray Raymond Ricardo Richard Rick Ricky Rob Robert Roger Romeo Ron Roy Russell Ryan
Sean Seth Simon Stan Stanley Stephen Steve Steven Ted Teddy Theo Thomas Tim Timothy Tobias Toby Tom Tommy Tony
Travis Trent Trevor Tyler Uriah Victor Vince Vincent Walt Walter Wayne Wesley William Xavier Zachary Zack
""")
EITHER = words("""
Alex Ali Ashley Avery Bailey Bernie Billie Blake Cameron Casey Charlie Chris Corey Courtney Dale Dana Finley
Frankie Jackie Jamie Jan Jean Jess Jesse Jo Jordan Kelly Kim Kris Lee Lindsay Logan Lynn Mel Misha Morgan Pat
Peyton Quinn Riley Robin Rory Sam Sandy Sasha Shannon Sidney Skyler Sydney Tate Taylor Terry Toni Tracy
""")

PREPOSITIONS = words("""
about above across after against along among around as at before behind below between by during for from in
inside into near of on onto outside over per since than through throughout to toward towards under until upon
with within without
""")
DETERMINERS = words("a an another any each every some that the these this those")
CONJUNCTIONS = words("although and because but how if once or so though unless what when where whether while")
OPENERS = (
    PREPOSITIONS
    | DETERMINERS
    | CONJUNCTIONS
    | words("""
    according additionally afterward afterwards all already also altogether assume assuming based besides both
    calculate compared compute considering currently daily determine due even eventually everyday finally find
    first fortunately generally given half he her here him his however including initially instead it its
    knowing last lastly later luckily meanwhile most next no normally now only originally out plus recently
    round second she sometimes starting still suddenly suppose supposing their then there they third today
    together tomorrow tonight twice typically unfortunately using usually which yesterday
    """)
)
"""The capital letter of these words shows only that a sentence starts."""
NOT_PEOPLE = words("""
Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February March July September October
November December Christmas Halloween Easter Thanksgiving English Spanish French German Italian Chinese
Japanese Math Science History Geography Art Fahrenheit Celsius Facebook Instagram Netflix Amazon Pokemon Lego
""")
MONTHS_OR_NAMES = words("April May June August")

FEMALE_NOUNS = words("""
actress aunt bride daughter girl girlfriend grandma granddaughter grandmother granny lady mom mommy mother mum
niece princess queen saleswoman sister waitress wife woman
""")
MALE_NOUNS = words("""
boy boyfriend brother dad daddy father fireman grandfather grandpa grandson groom guy husband king mailman man
nephew policeman prince salesman son uncle waiter
""")
NEUTRAL_NOUNS = words("""
accountant agent artist assistant athlete baby baker barber boss buddy butcher buyer captain cashier cat chef
child classmate clerk client coach colleague contractor cook cousin coworker customer dealer dentist doctor
dog driver employee employer farmer friend guest hamster horse instructor kid kitten landlord lawyer manager
mechanic merchant neighbor neighbour nurse opponent owner parent partner patient person pet player plumber
principal professor puppy rabbit roommate seller shopkeeper sibling somebody someone spouse stranger student
teacher teammate toddler trainer tutor twin vendor vet veterinarian worker
""")
"""With the two lists above, these are all that `he` or `she` could stand for."""
KIN = words("""
aunt brother child children cousin dad daughter family father friend grandchildren granddaughter grandfather
grandma grandmother grandpa grandparent grandson husband kid mom mother mum neighbor neighbour nephew niece
parent relative sibling sister son twin uncle wife
""")


def among(word: str, nouns: frozenset[str]) -> bool:
    """Whether the word is one of the nouns, or its regular plural."""
    return word in nouns or word.removesuffix("s") in nouns
