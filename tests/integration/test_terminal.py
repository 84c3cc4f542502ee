"""`zkr lock` under an interactive shell."""
import os
import pty
import select
import termios

import pytest

from support.process import alive
from support.waiting import until


class Terminal:
    def __init__(self, procs):
        self.master, slave = pty.openpty()
        procs.start("setsid", "--ctty", "bash", "--norc", "--noediting", "-i",
                    env={"PS1": "prompt> ", "HISTFILE": ""}, start_new_session=False,
                    stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self.unread = ""
        self.expect("prompt> ")

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        """Returns what came before it."""
        def arrived():
            if select.select([self.master], [], [], 0)[0]:
                self.unread += os.read(self.master, 4096).decode()
            return text in self.unread
        until(arrived, repr(text))
        before, self.unread = self.unread.split(text, 1)
        return before


@pytest.fixture
def terminal(zkr):
    terminal = Terminal(zkr)
    yield terminal
    os.close(terminal.master)


def test_input_suspend_and_resume(terminal, path):
    terminal.type("zkr lock %s -c 'while read x; do echo \"<$x>\"; done'; echo \"[$?]\"\n" % path)
    terminal.type("one\n")
    terminal.expect("<one>")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.expect("prompt> ")
    terminal.type("fg; echo \"[$?]\"\ntwo\n")
    terminal.expect("<two>")
    terminal.type("\x04")
    terminal.expect("[0]")


def test_ctrl_c_reaches_the_job_once(terminal, path, ticks):
    terminal.type("zkr lock %s %s\n" % (path, ticks.shell("a")))
    ticks.first("a")
    terminal.type("\x03")
    until(lambda: ticks.signals("a"))
    terminal.type("\x1c")
    until(lambda: "QUIT" in ticks.signals("a"))
    assert ticks.signals("a") == ["INT", "QUIT"]


def test_a_suspended_job_does_not_resume_without_its_lock(terminal, zkr, path, ticks):
    terminal.type("zkr lock --session-timeout 4 %s %s\n" % (path, ticks.shell("a", "stubborn")))
    job = ticks.first("a").pid
    terminal.type("\x1a")
    terminal.expect("Stopped")
    zkr.start("zkr", "lock", path, *ticks.job("b"))
    assert ticks.gap("a", "b") > 0 and not alive(job)
    terminal.type("fg; echo \"[$?]\"\n")
    terminal.expect("[79]")
    assert ticks.gap("a", "b") > 0


def test_the_terminal_is_restored_after_a_job_is_killed(terminal, zkr, path, ticks):
    terminal.type("zkr lock %s -c 'stty raw -echo; %s'; echo \"[$?]\"\n" % (path, ticks.shell("a")))
    ticks.first("a")
    assert not termios.tcgetattr(terminal.master)[3] & termios.ECHO
    zkr.output("zkr", "revoke", path)
    terminal.expect("[79]")
    assert termios.tcgetattr(terminal.master)[3] & termios.ECHO


def test_get_escapes_control_characters_on_a_terminal(zk, terminal, path):
    zk.kazoo.create(path, b"a\x1b[2Jb\n")
    terminal.type("zkr get %s\n" % path)
    assert "\x1b" not in terminal.expect("a\\x1b[2Jb")
