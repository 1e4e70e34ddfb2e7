"""The `qpai` command: one short module for each command, imported only when it runs."""
