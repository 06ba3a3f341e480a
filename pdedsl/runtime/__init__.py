"""What a run needs beside its mathematics: budgets, devices, ranks and reports."""
