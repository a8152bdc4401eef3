from trodden.cli.main import app

app(prog_name="trodden")
