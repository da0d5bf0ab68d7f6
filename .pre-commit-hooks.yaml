- id: derive-verify
  name: Check derivations
  description: Checks the equations of Markdown, LaTeX and notebook documents, and the claims of .derive files.
  entry: derive verify
  language: python
  # A document in which nothing can be checked fails, so name your derivations with `files:`.
  files: '\.derive$'
