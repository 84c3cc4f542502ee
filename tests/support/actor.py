"""Drives actor.c, a process that uses the library as it is told."""
from collections import namedtuple

from . import build
from .process import Process
from .waiting import PATIENCE, until

# code is the name of a ZKR_ result; times are waiting.now()'s.
Reply = namedtuple("Reply", "code value began ended text")
Event = namedtuple("Event", "name fence time")


class _ActorProcess(Process):
    def __init__(self, *arguments, **options):
        self.events = []
        super().__init__(*arguments, **options)

    def on_line(self, line):
        if line.startswith("event "):
            _, name, fence, time = line.split()
            self.events.append(Event(name, int(fence), float(time)))
        else:
            super().on_line(line)


class Actor:
    def __init__(self, procs, hosts, timeout=30, env=None, program="tests/support/actor"):
        self.process = procs.start(build.program(program), hosts, int(timeout * 1000), env=env,
                                   kind=_ActorProcess)
        self.events = self.process.events

    def begin(self, *words):
        self.process.tell(" ".join(str(word) for word in words))

    def result(self, timeout=PATIENCE):
        code, value, began, ended, text = self.process.line(timeout).split(" ", 4)
        return Reply(code, int(value), float(began), float(ended), text)

    def call(self, *words):
        self.begin(*words)
        return self.result()

    def ok(self, *words):
        """The value of a call that must succeed."""
        reply = self.call(*words)
        assert reply.code == "OK", reply
        return reply.value

    def event(self, name, count=1):
        """Waits for the count-th event of that name."""
        def found():
            return [event for event in self.events if event.name == name][count - 1:]
        return until(found, "the event " + name)[0]

    def names(self):
        return [event.name for event in self.events]
