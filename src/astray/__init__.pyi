# These are astray's public names. __init__.py reads this file, and needs the imports to be relative.

from .api import check as check
from .api import explain as explain
from .api import export as export
from .api import generate as generate
from .api import grade as grade
from .api import measure as measure
from .api import merge as merge
from .api import report as report
from .api import run as run
from .api import train as train
from .errors import AstrayError as AstrayError
from .errors import UsageError as UsageError
from .grading.grades import Grades as Grades
from .models.agent import Agent as Agent
from .reading.reward import reward as reward
from .reporting.report import Report as Report
from .runs.dry_run import DryRun as DryRun
from .task.domain import Domain as Domain
from .task.domains.counting import Topic as Topic
from .task.draw import Draw as Draw
from .task.plugins import register_domain as register_domain
from .task.plugins import register_heuristic as register_heuristic
from .task.problem import Fork as Fork
from .task.problem import Premise as Premise
from .task.problem import Problem as Problem
