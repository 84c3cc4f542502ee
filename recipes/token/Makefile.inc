pkginclude_HEADERS += include/zkr/key.h include/zkr/token.h

libjobs_la_SOURCES += \
	recipes/token/key.c \
	recipes/token/key.h

# For each command that uses the configuration's tokens; list it before libcli.la.
noinst_LTLIBRARIES += libtokensetup.la
libtokensetup_la_SOURCES = tools/token/setup.c tools/token/setup.h
