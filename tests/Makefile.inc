# A CUnit program is tests/{unit,integration}/NAME_test.c; tests/test_cunit.py finds and runs it.
# Unit tests link the insides of the library; integration tests link what users get.
UNIT_ARCHIVES = libsuite.la librecipes.la libcore.la libsystem.la
INTEGRATION_ARCHIVES = libsuite.la libzkr.la

check_LTLIBRARIES += libsuite.la
libsuite_la_SOURCES = tests/support/suite.c tests/support/suite.h tests/support/clock.h \
	tests/support/names.h tests/support/random.h
libsuite_la_LIBADD = $(CUNIT_LIBS)

check_PROGRAMS += tests/support/actor
tests_support_actor_SOURCES = \
	tests/support/actor.c \
	tests/support/actor.h \
	tests/support/actor_core.c
tests_support_actor_LDADD = libzkr.la

check_PROGRAMS += tests/support/ticker
tests_support_ticker_SOURCES = tests/support/ticker.c

check_PROGRAMS += tests/unit/parse_test
tests_unit_parse_test_SOURCES = tests/unit/parse_test.c
tests_unit_parse_test_LDADD = $(UNIT_ARCHIVES)

check_PROGRAMS += tests/integration/mutex_test
tests_integration_mutex_test_SOURCES = tests/integration/mutex_test.c
tests_integration_mutex_test_LDADD = $(INTEGRATION_ARCHIVES)

test-programs: all $(check_LTLIBRARIES) $(check_PROGRAMS)

check-local: test-programs
	$(srcdir)/tests/run .

# Everything under tests/ is shipped, without a list of the scripts and data.
dist-hook:
	cd $(srcdir) && tar -cf - --exclude=node_modules --exclude=__pycache__ --exclude=.deps \
		--exclude=.libs --exclude='*.o' --exclude='*.lo' tests | (cd $(abs_builddir)/$(distdir) && chmod -R u+w . && tar -xf -)

.PHONY: test-programs
