pkginclude_HEADERS += include/zkr/cache.h

librecipes_la_SOURCES += \
	recipes/cache/cache.c \
	recipes/cache/codec.c \
	recipes/cache/codec.h \
	recipes/cache/deadline.h \
	recipes/cache/load.c \
	recipes/cache/local.c \
	recipes/cache/private.h \
	recipes/cache/store.c

zkr_SOURCES += tools/zkr/cache.c
