"""The problems that come with pdedsl. Each module defines `problem`."""
