pkginclude_HEADERS += \
	include/zkr/calendar.h \
	include/zkr/history.h \
	include/zkr/schedule.h

librecipes_la_SOURCES += \
	recipes/schedule/agreement.c \
	recipes/schedule/civil.c \
	recipes/schedule/civil.h \
	recipes/schedule/control.c \
	recipes/schedule/cron.c \
	recipes/schedule/cron.h \
	recipes/schedule/cron_parse.c \
	recipes/schedule/definition.c \
	recipes/schedule/history.c \
	recipes/schedule/ledger.c \
	recipes/schedule/ledger.h \
	recipes/schedule/ledger_json.c \
	recipes/schedule/once.c \
	recipes/schedule/plan.c \
	recipes/schedule/plan.h \
	recipes/schedule/scheduler.c \
	recipes/schedule/scheduler.h \
	recipes/schedule/serve.c \
	recipes/schedule/slot.c \
	recipes/schedule/store.c \
	recipes/schedule/store.h \
	recipes/schedule/sweep.c \
	recipes/schedule/task.c \
	recipes/schedule/zone.c \
	recipes/schedule/zone.h \
	recipes/schedule/zone_file.c \
	recipes/schedule/zone_rule.c

zkr_SOURCES += \
	tools/zkr/cron.c \
	tools/zkr/cron.h \
	tools/zkr/cron_check.c \
	tools/zkr/cron_jobs.c \
	tools/zkr/cron_jobs.h \
	tools/zkr/cron_run.c \
	tools/zkr/cron_run.h \
	tools/zkr/cron_serve.c \
	tools/zkr/crontab.c \
	tools/zkr/crontab.h \
	tools/zkr/crontab_names.c \
	tools/zkr/history.c \
	tools/zkr/once.c \
	tools/zkr/once.h

check_PROGRAMS += tests/support/calendar
tests_support_calendar_SOURCES = tests/support/calendar.c
tests_support_calendar_LDADD = libzkr.la
