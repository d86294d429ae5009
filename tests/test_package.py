"""Freshet as it is installed: from the .deb, and from a clone by `cmake --install`."""

import gzip
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import harness.freshet
from harness import assert_mirrored, free_port
from harness.freshet import BINARY
from harness.process import REPOSITORY

pytestmark = pytest.mark.xdist_group("package")

UNIT = "lib/systemd/system/freshet.service"
INSTALLED = [
    "bin/freshet",
    UNIT,
    "share/freshet/alerts.yml",
    "share/freshet/freshet.yaml",
    "share/doc/freshet/docs/operations.md",
    "share/man/man1/freshet.1.gz",
    "share/bash-completion/completions/freshet",
    "share/zsh/vendor-completions/_freshet",
    "share/fish/vendor_completions.d/freshet.fish",
]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    output = tmp_path_factory.mktemp("package")
    script = REPOSITORY / "packaging" / "package.sh"
    return Path(run(script, "--build", BINARY.parent, "--output", output).strip())


@pytest.fixture(scope="module")
def usr(package):
    """The package's files. `./dev package --prove` installs it with its scripts, in a bare root."""
    run("dpkg-deb", "--extract", package, package.parent)
    return package.parent / "usr"


@pytest.fixture(scope="module")
def options():
    """For each command, the options that its help lists."""
    commands = re.findall(r"^  ([a-z]+) ", run(BINARY, "--help"), re.M)
    assert {"run", "uninstall"} <= set(commands)
    return {
        command: set(
            ",".join(re.findall(r"^  (-\S+)", run(BINARY, command, "-h"), re.M)).split(",")
        )
        for command in commands
    }


@pytest.fixture
def mirror_a_table(database, redis, new_freshet, monkeypatch):
    """With the program and the sample config that are under a prefix."""

    def mirror(prefix):
        assert [file for file in INSTALLED if not (prefix / file).is_file()] == []
        monkeypatch.setattr(harness.freshet, "BINARY", prefix / "bin" / "freshet")
        freshet = new_freshet()
        url = re.fullmatch(r"(\w+://\w+):(.*)(@.*)", database.url)
        (freshet.folder / "password").write_text(url[2])
        config = (prefix / "share/freshet/freshet.yaml").read_text()
        for sample, ours in {
            "mysql://freshet@127.0.0.1:3306/shop": url[1] + url[3],
            "/etc/freshet/db-password": "password",
            "redis://127.0.0.1:6379": redis.url,
            ":6380": f":{free_port()}",
            ":8380": f":{free_port()}",
            "/var/lib/freshet": "data",
        }.items():
            assert sample in config
            config = config.replace(sample, ours)
        database.execute("CREATE TABLE products (id INT PRIMARY KEY, name TEXT)")
        database.execute("INSERT INTO products VALUES (1, 'kettle')")
        freshet.start(config)
        freshet.wait()
        database.execute("INSERT INTO products VALUES (2, 'teapot')")
        freshet.wait()
        assert Path(f"/proc/{freshet.process.pid}/exe").resolve().is_relative_to(prefix)
        assert redis.client.hget("products:2", "name") == b"teapot"
        assert_mirrored(database, redis, "products")

    return mirror


@pytest.mark.engines("mariadb")
def test_the_package_mirrors_a_table(package, usr, mirror_a_table):
    mirror_a_table(usr)
    assert f"freshet {run('dpkg-deb', '--field', package, 'Version')}" == run(BINARY, "--version")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert {"libmariadb3", "libpq5", "libssl3"} <= set(re.findall(r"[\w+.-]+", depends))
    for line in run("dpkg-deb", "--contents", package).splitlines():
        assert re.match(r"(drwxr-xr-x|-rw[-x]r-[-x]r-[-x]) root/root .* \./usr/", line)


@pytest.mark.engines("mariadb")
@pytest.mark.timeout(1800)  # For an empty ccache.
def test_a_clone_installs_and_mirrors_a_table(tmp_path, mirror_a_table):
    clone, prefix = tmp_path / "clone", tmp_path / "some prefix"
    run("git", "clone", "--quiet", "--depth=1", REPOSITORY.as_uri(), clone)
    # Configured as the build under test is, whose objects ccache has.
    settings = re.findall(
        r"^CMAKE_(?:BUILD_TYPE|CXX_COMPILER|CXX_FLAGS\w*|UNITY_BUILD\w*):.*",
        (BINARY.parent / "CMakeCache.txt").read_text().replace(str(REPOSITORY), str(clone)),
        re.M,
    )
    there = {"cwd": clone, "env": {**os.environ, "CCACHE_BASEDIR": str(clone)}}
    run("cmake", "-B", "build", "-G", "Ninja", *(f"-D{setting}" for setting in settings), **there)
    run("cmake", "--build", "build", "-j", str(os.cpu_count()), **there)
    run("cmake", "--install", "build", "--prefix", prefix, **there)
    manifest = (clone / "build" / "install_manifest.txt").read_text().splitlines()
    assert set(manifest) == {str(file) for file in prefix.rglob("*") if file.is_file()}
    shutil.rmtree(clone)
    mirror_a_table(prefix)


def test_the_manual_is_made_without_complaint(tmp_path):
    """A command that fails inside a substitution leaves a hole, and tells only standard error."""
    script = REPOSITORY / "packaging" / "manual.sh"
    assert run("sh", "-c", '"$@" 2>&1 >/dev/null', "-", script, BINARY, tmp_path) == ""
    zsh = (tmp_path / "zsh/vendor-completions/_freshet").read_text()
    assert "'--timeout[When to give up]:DURATION:'" in zsh


def test_systemd_finds_the_unit_sound_and_hardened(usr, tmp_path):
    unit = tmp_path / "freshet.service"
    unit.write_text((usr / UNIT).read_text().replace("ExecStart=", f"ExecStart={usr}/bin/"))
    # A setting that it does not know is only a warning.
    verdict = run("sh", "-c", 'systemd-analyze verify --man=no "$0" 2>&1', unit)
    assert "freshet" not in verdict
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def test_the_man_page_has_every_command_and_option(usr, options):
    source = gzip.decompress((usr / "share/man/man1/freshet.1.gz").read_bytes()).decode()
    assert run("sh", "-c", "groff -man -ww -z 2>&1", input=source) == ""
    page = run("groff", "-man", "-Tascii", "-P-cbou", "-rLL=200n", input=source)
    own, common = page.split("OPTIONS OF EVERY COMMAND")
    sections = dict(re.findall(r"^   freshet (\w+) (.*?)(?=^   f|\Z)", own, re.M | re.S))
    assert sections.keys() == options.keys()
    for command, names in options.items():
        assert names <= set(re.findall(r"-[\w-]+", sections[command] + common)), command
    assert "When to give up (default: 30s)" in sections["wait"]


BASH = """source "$0/bash-completion/completions/freshet"
for line; do
  read -ra COMP_WORDS <<<"$line"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
  _freshet freshet "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}"
done"""
FISH = """source $argv[1]/fish/vendor_completions.d/freshet.fish
for line in $argv[2..]; echo (complete --do-complete $line | cut -f1); end"""
# zsh completes only on a terminal. What it would offer is printed in place of being shown.
ZSH = r"""zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($0/zsh/vendor-completions \$fpath); autoload compinit; compinit -D -u"
zpty -w shell 'compadd() { (( ${@[(I)-[ODA]]} )) && { builtin compadd "$@"; return }
  local -a found; builtin compadd -O found "$@"; offered+=($found); (($#found)) }'
zpty -w shell 'offer() { offered=(); zle complete-word; BUFFER=; print "\n<""<$offered>"">" }'
zpty -w shell 'zle -N offer; bindkey "^I" offer'
for line; do
  zpty -wn shell "$line"$'\t'
  zpty -r shell reply '*<<*>>*'
  print -r -- ${${reply##*<<}%%>>*}
done"""


@pytest.mark.parametrize(
    "shell",
    [("bash", "-c", BASH), ("fish", "-N", "-c", FISH), ("zsh", "-fc", ZSH)],
    ids=lambda shell: shell[0],
)
def test_completions_offer_what_the_help_lists(usr, options, shell, tmp_path):
    wanted = {f"freshet {command} -": names for command, names in options.items()}
    wanted["freshet bypass o"] = {"on", "off"}
    for letter in {command[0] for command in options}:
        wanted[f"freshet {letter}"] = {command for command in options if command[0] == letter}
    env = {"PATH": f"{usr}/bin:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "xterm"}
    lines = run(*shell, usr / "share", *wanted, env=env, timeout=60).splitlines()
    offered = {line: set(words.split()) for line, words in zip(wanted, lines, strict=True)}
    for line, words in wanted.items():  # fish adds what matches loosely.
        typed = line.split()[-1]
        assert {word for word in offered[line] if word.startswith(typed)} == words, line
