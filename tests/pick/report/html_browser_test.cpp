#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <unistd.h>

#include "pick/report/html_fixture.hpp"
#include "support/process.hpp"

namespace sluice::pick::html {
namespace {

using Texts = std::vector<std::string>;

class PageInChromium : public Page {
 protected:
  void SetUp() override {
    Page::SetUp();
    if (!std::filesystem::exists(SLUICE_CHROMIUM)) GTEST_SKIP() << "chromium is not on the PATH";
    std::filesystem::copy_file(SLUICE_INSPECTOR, path("inspector.html"));
  }

  /// The inspector's report on the page that was written last.
  nlohmann::json inspect() const { return inspect_each("page.html").at(0); }

  /// The names have commas between them. Starting the browser takes longer than any page.
  nlohmann::json inspect_each(const std::string& pages) const {
    Texts command{SLUICE_CHROMIUM,
                  "--headless",
                  "--disable-gpu",
                  "--disable-quic",
                  "--no-first-run",
                  "--disable-background-networking",
                  "--disable-component-update",
                  "--disable-sync",
                  "--allow-file-access-from-files",
                  "--user-data-dir=" + path("profile"),
                  "--dump-dom",
                  "file://" + path("inspector.html") + "?" + pages};
    if (::geteuid() == 0) command.emplace_back("--no-sandbox");  // root cannot start it otherwise
    sluice::testing::Process browser{command, path("browser.log")};
    EXPECT_EQ(browser.wait(), 0);
    const std::string dom = browser.output();
    const std::size_t start = dom.find("[{\"faults\"");
    if (start == std::string::npos) throw std::runtime_error{"no report in: " + dom};
    return nlohmann::json::parse(dom.substr(start, dom.find("</pre>", start) - start));
  }
};

TEST_F(PageInChromium, ItFitsAPhoneAndNoLabelIsCutOffOrCovered) {
  ASSERT_EQ(write_page({"--limit", "100/s"}), 0) << errors();
  const nlohmann::json report = inspect();
  EXPECT_EQ(report["plots"], 14);
  EXPECT_EQ(report["faults"].get<Texts>(), Texts{});
}

TEST_F(PageInChromium, DegenerateTrafficBreaksNoPlot) {
  std::string pages;
  for (std::size_t index = 0; index < degenerate_logs.size(); ++index) {
    const auto& [rows, limit] = degenerate_logs.at(index);
    ASSERT_EQ(write_page({log_with(std::string{"time,key,cost\n"} + rows), "--cost", "cost",
                          "--limit", limit}),
              0)
        << errors();
    const std::string name = std::to_string(index) + ".html";
    std::filesystem::rename(path("page.html"), path(name));
    pages += (pages.empty() ? "" : ",") + name;
  }
  const nlohmann::json reports = inspect_each(pages);
  for (std::size_t index = 0; index < degenerate_logs.size(); ++index) {
    const auto& [rows, limit] = degenerate_logs.at(index);
    EXPECT_GE(reports.at(index).at("plots"), 12) << rows << limit;
    EXPECT_EQ(reports.at(index).at("faults").get<Texts>(), Texts{}) << rows << limit;
  }
}

TEST_F(PageInChromium, KeysAndFileNamesStayText) {
  std::string log = "time,key\n";
  for (int call = 0; call < 3; ++call) {
    log += "1700000000,\"</td><script>alert(1)</script><img src='x'>&lt;\"\"\"\n";
    log += "1700000000,a\x1b[2J\xff\xe2\x80\xae\xc3\xa9\n";
  }
  ASSERT_EQ(write_page({log_with(log, "<b>&amp;\x07.csv"), "--limit", "1/min"}), 0) << errors();
  const nlohmann::json report = inspect();
  EXPECT_THAT(report["cells"].get<Texts>(),
              ::testing::IsSupersetOf({"\"</td><script>alert(1)</script><img src='x'>&lt;\"\"",
                                       "\"a\\x1b[2J\\xff\\u202e\xc3\xa9\""}));
  EXPECT_THAT(report["title"].get<std::string>(), ::testing::EndsWith("<b>&amp;\\x07.csv"));
  EXPECT_THAT(report["tags"].get<Texts>(),
              ::testing::Each(::testing::Not(::testing::AnyOf("script", "img", "b"))));
  EXPECT_EQ(report["faults"].get<Texts>(), Texts{});
}

TEST_F(PageInChromium, APolicysNamesAndKeysStayTextAndFitAPhone) {
  const std::string policy = log_with(
      "[[limit]]\nname = '<b>each'\nper = 'user'\nrate = '1/min'\n"
      "[[limit]]\nname = 'idle'\nmatch = { '<img>' = 'x' }\ndeny = true\n",
      "policy.toml");
  const std::string log = log_with("time,user\n1700000000,<script>\n1700000001,<script>\n");
  ASSERT_EQ(write_page({log, "--policy", policy}), 0) << errors();
  const nlohmann::json report = inspect();
  EXPECT_EQ(report["cells"].get<Texts>(), (Texts{"<b>each", "idle", "\"<script>\""}));
  EXPECT_THAT(report["tags"].get<Texts>(),
              ::testing::Each(::testing::Not(::testing::AnyOf("script", "img", "b"))));
  EXPECT_EQ(report["plots"], 2);
  EXPECT_EQ(report["faults"].get<Texts>(), Texts{});
}

}  // namespace
}  // namespace sluice::pick::html
