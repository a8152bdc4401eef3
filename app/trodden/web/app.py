from trodden.server.app import create_app as create_app
