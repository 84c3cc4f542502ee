pkginclude_HEADERS += include/zkr/calendar.h include/zkr/schedule.h

librecipes_la_SOURCES += \
	recipes/schedule/civil.c \
	recipes/schedule/civil.h \
	recipes/schedule/cron.c \
	recipes/schedule/cron.h \
	recipes/schedule/cron_parse.c \
	recipes/schedule/zone.c \
	recipes/schedule/zone.h \
	recipes/schedule/zone_file.c \
	recipes/schedule/zone_rule.c

zkr_SOURCES += tools/zkr/cron.c tools/zkr/history.c

check_PROGRAMS += tests/support/calendar
tests_support_calendar_SOURCES = tests/support/calendar.c
tests_support_calendar_LDADD = libzkr.la
