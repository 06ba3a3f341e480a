from pdedsl.cli import app

app(prog_name="pdedsl")
