program: program.o libstatic.a libshared.so
	$(CC) $(LDFLAGS) $^ -Wl,-rpath,'$$ORIGIN' -o $@

libstatic.a: static.o
	$(AR) rcs $@ $^

shared.o: CXXFLAGS += -fPIC
libshared.so: shared.o
	$(CXX) $(LDFLAGS) -shared -Wl,-z,defs $^ -o $@
