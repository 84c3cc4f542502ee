pkginclude_HEADERS += include/zkr/key.h include/zkr/token.h

libjobs_la_SOURCES += \
	recipes/token/chain.c \
	recipes/token/issuer.c \
	recipes/token/jwt.c \
	recipes/token/jwt.h \
	recipes/token/key.c \
	recipes/token/key.h \
	recipes/token/options.c \
	recipes/token/private.h \
	recipes/token/refresh.c \
	recipes/token/refresher.c \
	recipes/token/reply.c \
	recipes/token/reply.h \
	recipes/token/sealed.c \
	recipes/token/state.c \
	recipes/token/state.h \
	recipes/token/token.c

# For each command that uses the configuration's tokens; list it before libcli.la.
noinst_LTLIBRARIES += libtokensetup.la
libtokensetup_la_SOURCES = tools/token/setup.c tools/token/setup.h

bin_PROGRAMS += zkr-token
zkr_token_SOURCES = \
	tools/token/act.c \
	tools/token/commands.h \
	tools/token/main.c \
	tools/token/outlet.c \
	tools/token/outlet.h \
	tools/token/serve.c \
	tools/token/status.c
zkr_token_LDADD = libtokensetup.la libcli.la libzkr-jobs.la libzkr.la
