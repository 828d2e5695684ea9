# The project in which e2e/tests/docs follows the manual. The test adds main.c, which overflows a
# block when it is given an argument. Each page's set-up makes what that page takes for granted.

app: main.c
	$(CC) $(CFLAGS) main.c $(LDFLAGS) -o $@

check: checked
	./app

checked:
	$(MAKE) app CC="coretrace-cc --instrument"

%/compile_commands.json:
	mkdir -p $*
	echo '[{"directory": "..", "file": "src/a.cpp", "command": "c++ -c src/a.cpp"},' >$@
	echo ' {"directory": "..", "file": "src/b.c", "command": "cc -c src/b.c"},' >>$@
	echo ' {"directory": "..", "file": "test.c", "command": "cc -c test.c"}]' >>$@

build/CTestTestfile.cmake: build/compile_commands.json checked
	echo 'add_test(app ../app)' >$@

run.sarif: checked
	coretrace run --format sarif -o $@ -- ./app

shard-%.sarif: build/compile_commands.json
	coretrace analyze --shard $*/2 --format sarif -o $@

test.py:
	coretrace-cc --instrument -shared -fPIC list.c -o list.so
	echo 'import ctypes; assert ctypes.CDLL("./list.so").first(b"a") == 97' >$@
