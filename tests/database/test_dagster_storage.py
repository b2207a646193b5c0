"""Dagster's storage keeps one connection for the process."""

import multiprocessing

from sqlalchemy import text


def find_backend(dagster):
    with dagster.instance.event_log_storage.index_connection() as connection:
        return connection.scalar(text("SELECT pg_backend_pid()"))


def test_connection_is_kept_and_replaced_once_it_is_cut(project, dagster):
    first = find_backend(dagster)
    assert dagster.instance.get_runs() == []
    assert find_backend(dagster) == first
    project.sql("SELECT pg_terminate_backend(:pid, 10000)", pid=first)
    assert find_backend(dagster) != first


def test_forked_child_has_a_connection_of_its_own(dagster):
    parents, forking = find_backend(dagster), multiprocessing.get_context("fork")
    childs = forking.Value("i")
    child = forking.Process(target=lambda: setattr(childs, "value", find_backend(dagster)))
    child.start(), child.join()
    assert childs.value not in (0, parents)
    assert find_backend(dagster) == parents
