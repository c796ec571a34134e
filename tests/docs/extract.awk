# Writes one translation unit from the cpp blocks of the pages after given.md.
#
# A page becomes one function. Each block is a scope inside the one before it, so it sees the names
# of earlier blocks and may declare them again. Includes, what given.md has for the page, and a
# block that starts with `template` or `void` go outside the function.

function flush_page(    result) {
  result = body ~ /co_await/ ? "boost::asio::awaitable<void>" : "void"
  if (body outside != "")
    unit = unit "namespace page_" (++pages) " {\n" given["every page"] given[page] outside \
      result " blocks() {\n" body closing "}\n}\n"
  body = outside = closing = ""
}

function place() { return "#line " FNR " \"" FILENAME "\"\n" }

FNR == 1 {
  if (in_block) exit
  flush_page()
  page = FILENAME
  sub(/.*\//, "", page)
}

page == "given.md" && /^## / { subject = substr($0, 4) }

/^ *```(cpp|c\+\+) *$/ {
  in_block = 1
  opened_at = FILENAME ":" FNR
  block = block_includes = ""
  is_left_out = 0
  next
}

in_block && /^ *```/ {
  in_block = 0
  if (is_left_out) next
  includes = includes block_includes
  if (page == "given.md") {
    given[subject] = given[subject] block
  } else if (is_outside) {
    outside = outside block
  } else {
    body = body "{\n" block
    closing = closing "}"
  }
}

in_block {
  if (block == "") {
    block = place()
    is_outside = /^(template|void) /
  }
  if (ENVIRON["WITHOUT"] != "" && index($0, ENVIRON["WITHOUT"])) is_left_out = 1
  if (/^#include/) block_includes = block_includes place() $0 "\n"
  block = block (/^#include/ ? "" : $0) "\n"
}

END {
  flush_page()
  if (in_block) print "#error the block at " opened_at " is never closed"
  else if (pages == 0) print "#error these pages have no cpp block"
  else printf "%s%s", includes, unit
}
