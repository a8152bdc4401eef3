"""Answers are gathered into one packet, and none is lost by that."""

import socket

import pytest

from tests.support.servers import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(f"sqlite:///{tmp_path_factory.mktemp('packets')}/trodden.db") as running:
        yield running


def get(target, *headers):
    return "\r\n".join([f"GET {target} HTTP/1.1", "Host: localhost", *headers, "\r\n"]).encode()


def test_a_short_answer_arrives_whole(server):
    body = server.http.get("/healthz").content
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        for _ in range(200):
            connection.sendall(get("/healthz"))
            assert connection.recv(4096).endswith(b"\r\n\r\n" + body)


def test_answers_keep_their_order_and_are_sent_before_the_connection_closes(server):
    targets = ["/healthz", "/openapi.json", "/v1/tasks"]
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        connection.sendall(get(targets[0]) + get(targets[1]) + get(targets[2], "Connection: close"))
        answers = connection.makefile("rb").read().split(b"HTTP/1.1 200 OK")[1:]
    bodies = [answer.partition(b"\r\n\r\n")[2] for answer in answers]
    assert bodies == [server.http.get(target).content for target in targets]
