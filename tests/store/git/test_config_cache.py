import pytest

from giteval.store.git.repository import Repository
from support.project import Project


@pytest.fixture
def git(tmp_path):
    run = Project(tmp_path).git
    run("init", "--quiet", "--initial-branch=main")
    return run


def test_the_configuration_is_asked_about_once(git, tmp_path, monkeypatch):
    def answers():
        repository = Repository(tmp_path)
        return repository.top, repository.author, repository.is_sparse, repository.has_hooks(), repository.remotes()

    first = answers()
    git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "--message=One")
    monkeypatch.setattr(Repository, "run", lambda *arguments: pytest.fail(f"git was asked {arguments}"))
    assert answers() == first
    assert Repository(tmp_path).head() == git("rev-parse", "HEAD").strip()


def test_a_long_lived_process_sees_each_change_of_it(git, tmp_path, monkeypatch):
    repository = Repository(tmp_path)
    assert repository.remotes() == []
    git("remote", "add", "up.stream", "../there")
    assert repository.remotes() == ["up.stream"]

    git("config", "includeIf.onbranch:other.path", "extra")
    git("symbolic-ref", "HEAD", "refs/heads/other")
    assert not repository.is_on("core.sparsecheckout")
    (tmp_path / ".git/extra").write_text("[core]\nsparseCheckout = yes\n")
    assert repository.is_on("core.sparsecheckout")
    git("symbolic-ref", "HEAD", "refs/heads/main")
    assert not repository.is_on("core.sparsecheckout")

    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    assert not repository.has_hooks()
    (tmp_path / "hooks").mkdir()
    (tmp_path / "hooks/pre-commit").touch()
    git("config", "--global", "core.hooksPath", "hooks")
    assert repository.has_hooks()

    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "a@example.com")
    for name in ("One", "Two"):
        monkeypatch.setenv("GIT_AUTHOR_NAME", name)
        assert Repository(tmp_path).author == name
