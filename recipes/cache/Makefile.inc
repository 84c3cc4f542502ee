pkginclude_HEADERS += include/zkr/cache.h
