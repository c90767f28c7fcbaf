"""This package makes the reasoning problems, and turns them into text and back. It is pure Python.

These words have one meaning throughout astray:

- A **premise** is one sentence, which gives a subject's value or its relation to another subject.
- A **context** is a list of premises, in the order in which the model reads them.
- A **question** asks about one subject of a context, the **goal**.
- A **problem** is a context with a question. A run numbers its problems by `index`. Where it asks one context
  several questions, they share an index, and count as one problem in `-n` and in every interval.
- A **fork** is a point of the solution where the right premise and a **distractor** can both be used next.
  Its **distance** is the number of steps that are left.
- A **cue** is a surface mark on a premise, such as the goal's name. A **condition** says which cue a problem
  gets, and on which side of the fork. The condition `base` has no cue.
- A **twin** is a problem under one condition. The twins of a problem differ only in the cue.
- A **trial** is one twin put to a model once, at one fork or for a whole solution.
- In the domain `tools`, a premise is a **tool**, a step is a **call**, and a whole solution is an **episode**.
"""
