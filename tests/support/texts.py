"""Made-up requests of a few kinds, alike in length and in their small words."""

SUBJECTS = {
    "latin": [
        "refund invoice charged card payment receipt billing subscription price tax",
        "crash error traceback install version timeout server compile exception login",
    ],
    "cyrillic": [
        "возврат счёт оплата карта платёж чек подписка цена налог списание",
        "сбой ошибка установка версия сервер сборка исключение вход журнал зависание",
    ],
    "devanagari": [
        "वापसी बिल भुगतान कार्ड रसीद सदस्यता कीमत शुल्क पैसा छूट",
        "त्रुटि स्थापना संस्करण सर्वर खराबी प्रवेश नेटवर्क धीमा बंद अटका",
    ],
    "han": [
        "退款 发票 扣费 银行 付款 收据 账单 订阅 价格 税金",
        "崩溃 错误 安装 版本 超时 服务 编译 异常 登录 日志",
    ],
    "thai": [
        "คืนเงิน ใบแจ้งหนี้ บัตร ชำระ ใบเสร็จ สมาชิก ราคา ภาษี ยอด ส่วนลด",
        "ขัดข้อง ผิดพลาด ติดตั้ง รุ่น หมดเวลา เครื่อง ระบบ ค้าง เข้าใช้ ล่ม",
    ],
}
SMALL_WORDS = "please my the is it and I why can you help with this again today".split()  # noqa: SIM905


def request(rng, kind, script="latin"):
    words = rng.choices(SUBJECTS[script][kind].split(), k=5) + rng.choices(SMALL_WORDS, k=rng.randint(2, 10))
    rng.shuffle(words)
    return ("" if script in ("han", "thai") else " ").join(words)
