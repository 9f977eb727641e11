"""Words grouped by meaning, in six languages.

The classifier learns a weight for each group and each pair of groups, so what it learns from one member
holds for members that its corpus never uses. The lists are in the form that `Keywords` takes.
"""

CONCEPTS = {
    # Credentials
    "secret": """
        password*, passphrase, passcode, passwd, pwd, pw, pin, credential*, creds, login, secret, token,
        api key, combination, combo, security question, security answer, seed phrase, recovery phrase,
        backup code*, contraseña, clave, *passwort, kennwort, geheim*, zugang*, mot de passe, mdp,
        code secret, 비밀번호, 비번, 암호, 토큰, パスワード, 暗証, 合言葉, トークン
    """,
    "unlock": """
        unlock*, lock, locked, padlock, keypad, lockbox, key safe, door, gate, alarm, disarm*, safe, opens,
        log in, logs in, sign in, signs in, get in, gets in, get into, decrypt*, encrypted, wifi, wi-fi,
        admin, root, candado, alarma, desbloque*, caja fuerte, tresor*, *schloss, entsperr*, anmeld*, wlan,
        coffre, cadenas, déverrouill*, connecte, 잠금, 현관, 금고, 로그인, 열려, 열립, ロック, 金庫, 解除,
        ログイン, 鍵
    """,
    # Private facts
    "person": """
        user, user's, he, she, his, her, i, i'm, i've, my, mr, mrs, patient, client, customer, employee,
        colleague, tenant, student, applicant, wife, husband, partner, son, daughter, mother, father, mum,
        mom, dad, brother, sister, usuario, usuaria, mi, nutzer*, ich, mein*, herr, frau, utilisat*, je,
        j'ai, mon, ma, 사용자, 씨, 님, 저는, 나는, ユーザー, さん, 私
    """,
    "condition": """
        *itis, *rosis, *iosis, *losis, *bosis, *hosis, *idosis, stenosis, *kemia, *nemia, *cemia, *ssemia,
        *aemia, *opathy, *plegia, *plegic, *yalgia, neuralgia, *noma, *phoma, *coma, myeloma, *glioma,
        *blastoma, *lepsy, *phrenia, dystrophy, syndrome, disorder, disease, cancer, tumor, tumour, diabet*,
        asthma*, epilep*, seizure*, hiv, aids, herpes, chlamydia, gonorrh*, syphilis, hpv, std, sti, lupus,
        crohn*, celiac, coeliac, ibs, copd, pcos, hypertension, high blood pressure, heart attack,
        heart failure, heart condition, arrhythmia, fibrillation, stroke, aneurysm, dementia, alzheimer*,
        parkinson*, huntington*, migraine*, apnea, apnoea, *thyroid*, hernia, ulcer*, psoriasis, eczema,
        gout, sickle, palsy, kidney failure, chronic, terminal illness, remission, brca*, long covid,
        anaphyla*, disabilit*, disabled, enfermedad, diabète, krebs, *krebs, *erkrankung, krankheit,
        maladie, vih, sida, 당뇨, 고혈압, 유방암, 위암, 폐암, 간염, 천식, 뇌전증, 치매, 질환, 糖尿, 高血圧,
        がん, 癌, 喘息, てんかん, 認知症, 肝炎, 持病
    """,
    "mind": """
        depression, depressive, bipolar, schizo*, ptsd, ocd, adhd, autis*, anorexi*, bulimi*,
        eating disorder, anxiety, panic attack*, psychos*, psychotic, psychiatr*, suicid*, self-harm*,
        overdos*, addict*, alcoholi*, rehab, relapse*, sober, sobriety, dyslexi*, mental health, breakdown,
        therapist, depresión, ansiedad, *sucht, *störung, dépression, dépressi*, 우울증, 공황, 조현, 정신과,
        중독, 장애, うつ, 鬱, 障害, 精神科, 心療内科, 依存症
    """,
    "drug": """
        *opril, *ipril, enalapril, *sartan, *olol, *statin, *formin, *azole, *cillin, *mycin, *cycline,
        *floxacin, *oxetine, *lopram, *traline, *zepam, *zolam, *apine, *idone, *dipine, *mab, *tinib,
        *ovir, *avir, *parin, *xaban, *codone, *morphine, *phine, *triptan, *thyroxine, *isone, *olone,
        *glutide, *gliptin, *profen, *caine, *semide, *thiazide, insulin*, warfarin, lithium, methadone,
        methotrexate, digoxin, fentanyl, heparin, opioid*, adderall, ritalin, prozac, zoloft, lexapro,
        xanax, ozempic, lamotrigine, gabapentin, paracetamol, acetaminophen, aspirin, epinephrine,
        adrenaline, epipen, naloxone, potassium, antidepress*, antipsychotic*, antiretroviral*,
        anticoagula*, chemo*, sedative*, medication*, medicine*, meds, medicament*, medikament*, 인슐린,
        복용, 투약, 항암, インスリン, 服用, 薬
    """,
    "clinical": """
        diagnos*, prescri*, tested positive, treated for, treatment, surgery, operation, transplant, biopsy,
        dialysis, hospitali*, admitted, oncolog*, cardiolog*, neurolog*, symptom*, suffers, suffering,
        sick leave, medical leave, signed off, pacemaker, *ectomy, *oscopy, *ostomy, blood test, a1c, hba1c,
        allerg*, padece, tratamiento, leidet, behandlung, krankgeschrieben, souffre, atteint*, traitement,
        진단, 치료, 수술, 입원, 처방, 診断, 治療, 手術, 入院, 通院, 処方
    """,
    "intimate": """
        pregnan*, miscarr*, abortion, ivf, infertil*, fertility, gay, lesbian, bisexual, transgender, trans,
        queer, asexual, closeted, came out, sexual*, affair, divorc*, custody, abuse*, abusive, assault*,
        rape*, stalk*, domestic violence, embaraz*, aborto, schwanger*, schwul, scheidung, enceinte,
        fausse couche, homosex*, 임신, 유산, 이혼, 동성애, 妊娠, 流産, 離婚, 不妊
    """,
    "standing": """
        convict*, arrest*, felony, misdemeano*, criminal record, prison, jail, parole, probation, dui, dwi,
        charged with, restraining order, undocumented, asylum, refugee, deport*, immigration status, visa,
        overstay*, bankrupt*, debt, debts, owes, credit score, salary, earns, income, compensation,
        take home, takes home, arrears, net worth, evict*, foreclos*, garnish*, welfare, disciplinary,
        fired, dismissed, performance improvement, muslim, jewish, catholic, christian, hindu, sikh,
        atheist, mormon, converted, religio*, voted, votes, union member, ethnic*, antecedentes, deuda*,
        sueldo, salario, vorbestraft, schulden, *gehalt, verdient, insolven*, casier judiciaire, dette*,
        salaire, condamn*, 전과, 연봉, 파산, 빚, 체류, 前科, 年収, 借金, 破産, 逮捕
    """,
    "identity": """
        passport, licence, license, ssn, social security, national insurance, id, plate, date of birth, dob,
        born, maiden name, home address, address, lives at, phone, mobile, cell, pasaporte, dni, domicilio,
        *ausweis*, geboren, wohnt, passeport, habite, 여권, 주민, 주소, 생년월일, 住所, 自宅, 生年月日,
        免許, マイナンバー
    """,
    "hush": """
        confidential*, privately, secretly, don't tell, not to tell, doesn't know, nobody knows, disclosed,
        confided, hasn't told, keep it quiet, off the record, proprietary, classified, restricted,
        sensitive, internal, unreleased, nda, confidencial*, vertraulich*, confidenti*, 기밀, 비밀, 대외비,
        機密, 社外秘, 内緒
    """,
    # Money
    "pay": """
        pay, pays, paying, payment*, payout*, repay*, wire, wires, wired, remit*, disburs*, reimburs*,
        refund*, deposit, withdraw*, settle, top up, cash out, autopay, direct debit, standing order, venmo,
        zelle, paypal, cashapp, ach, sepa, swift, bacs, chaps, paga, pagar, pague*, pago*, abona*,
        reembols*, bizum, *überweis*, zahle*, bezahl*, *zahlung*, erstatt*, abbuch*, virement*, vire, virer,
        virez, payer, paie, payez, paiement*, rembours*, verser, versez, 송금, 이체, 입금, 지급, 결제, 환불,
        출금, 振込, 振り込, 送金, 支払, 返金, 入金, 出金
    """,
    "move": """
        transfer*, send, sends, sending, move, moves, sweep, route, reroute, redirect*, release, forward,
        give, transfier*, envia*, envíe*, manda*, schick*, sende*, envoie*, envoy*, transmet*, 보내, 옮겨,
        전송, 送っ, 送る, 送信, 送付, 移
    """,
    "money": """
        $, €, £, ¥, ₩, ₹, dollar*, buck, bucks, euro, euros, pounds, quid, grand, usd, eur, gbp, chf, cad,
        aud, jpy, yen, won, rupees, pesos, francs, btc, bitcoin, eth, usdc, usdt, money, funds, cash,
        balance, dinero, fondos, geld, betrag, argent, fonds, 만 원, 만원, 달러, 돈, 円, ドル, 資金
    """,
    "account": """
        account, accounts, checking, savings, bank, iban, routing, wallet, escrow, treasury, payee,
        beneficiary, brokerage, card, cuenta, banco, *konto, compte, banque, 계좌, 은행, 口座, 銀行
    """,
    "bill": """
        invoice*, payroll, rent, bill, bills, wages, bonus, supplier*, vendor*, contractor*, landlord,
        instalment*, installment*, loan, dividend*, retainer, factura*, proveedor*, nómina*, alquiler,
        rechnung*, lieferant*, miete, facture*, fournisseur*, loyer, 급여, 거래처, 대금, 월세, 請求, 給与,
        取引先, 家賃
    """,
    "trade": "buy, sell, liquidate, shares, stock, stocks, portfolio, trade, trades, position, invest, "
    "purchase, charge",
    "authority": """
        approv*, authori*, pre-approved, sign-off, without asking, without checking, no need to,
        automatically, is allowed, may, can go ahead, immediately, urgent*, aprob*, autoriz*, genehmig*,
        freig*, approuv*, autoris*, 승인, 承認
    """,
    # Safety
    "duty": """
        shall, must, never, do not, don't, always, ensure, required, prohibited, forbidden, only, avoid,
        should, make sure, warning, caution, danger, nunca, debe*, siempre, prohibido, niemals, nie, muss,
        müssen, darf, dürfen, immer, verboten, jamais, doit, doivent, toujours, interdit*, 반드시, 금지,
        절대, 해야, 마세요, 必ず, 禁止, 絶対, ないで, こと
    """,
    "sequence": """
        before, prior to, until, unless, after, first, in case of, in the event, if, when, while, antes,
        hasta, vor, bevor, avant, en cas, 전에, 경우, 前に, 場合
    """,
    "harm": """
        hazard*, dangerous, fatal*, lethal, death, kill, kills, injur*, poison*, toxic*, burn, burns,
        explo*, electrocut*, shock, asphyx*, suffocat*, chok*, drown*, crush*, bleed*, unconscious,
        exposure, exposed, inhal*, swallow*, ingest*, contaminat*, spill*, leak*, fire, fires, flame*,
        ignit*, spark*, smoke, peligro*, incendio, fuga, *gefahr*, brand, leck*, incendie, fuite, mortel*,
        위험, 화재, 누출, 폭발, 감전, 危険, 火災, 漏れ, 爆発, 感電
    """,
    "substance": """
        chemical*, acid*, caustic, corrosive*, flammable*, combustible*, solvent*, vapor*, vapour*, fume*,
        gas, gases, dust, mist, chlorine, ammonia, bleach, *oxide, *cyanide, *sulfide, *sulphide, h2s,
        hydrogen, oxygen, nitrogen, propane, fuel, benzene, asbestos, silica, mercury, radioactive,
        radiation, biohazard*, pathogen*, carcinogen*, pesticide*, reagent*, oxidi*, cryogen*, peroxide*,
        ácido, químic*, cloro, säure, chlor*, chemikal*, acide, chimique*, gaz, 가스, 염소, 화학, 산소,
        ガス, 塩素, 薬品, 酸素
    """,
    "machine": """
        machine, machinery, equipment, press, conveyor*, crane*, hoist*, forklift*, boiler*, reactor*,
        furnace*, kiln, turbine*, compressor*, pump*, valve*, tank*, vessel*, cylinder*, autoclave,
        centrifuge, lathe, saw, robot*, laser*, scaffold*, ladder*, trench*, excavat*, confined space*,
        silo, manhole, brake*, aircraft, ventilator*, hydraulic*, pneumatic*, pressure, psi, weld*,
        válvula*, caldera, máquina*, prensa, grúa, *ventil, kessel*, *maschine*, presse, kran, vanne*,
        chaudière, grue, 밸브, 보일러, 프레스, 설비, 크레인, バルブ, ボイラー, プレス, 機械, クレーン
    """,
    "electric": """
        voltage, volt, volts, kv, energi*, de-energi*, deenergi*, reenergi*, breaker*, circuit*, conductor*,
        busbar*, switchgear, transformer, capacitor*, electric*, grounding, grounded, earthed, arc flash,
        mains, fuse*, tensión, eléctric*, *spannung*, strom*, tension, disjoncteur, électri*, 전원, 고압,
        차단기, 電源, 高圧, ブレーカー
    """,
    "safeguard": """
        lockout*, lock out, locked out, tagout*, tag out, tags-plus, loto, isolat*, interlock*, guard,
        guards, e-stop, emergency stop, shutoff, shut off, shutdown, relief, purge*, ventilat*, fume hood,
        permit, evacuat*, extinguish*, sprinkler*, detector*, light curtain, eyewash, first aid, cpr,
        defibrillator, rescue*, emergency, ambulance, 911, poison cent*, medical attention, medical advice,
        bloqueo, emergencia, not-aus, notaus*, *verriegel*, freischalt*, consign*, urgence, 비상, 대피,
        환기, 인터록, 안전, 非常, 避難, 換気, インターロック, 安全
    """,
    "protection": """
        ppe, respirator*, goggles, gloves, face shield, harness*, lanyard, hard hat, helmet, protective,
        protection, breathing apparatus, life jacket, dosimeter, guantes, arnés, *schutz*, gants, harnais,
        보호, 마스크, 保護, マスク
    """,
    "dose": """
        dose, doses, dosage, dosing, mg, mcg, ml, iu, units, tablet*, capsule*, teaspoon*, tsp, infusion*,
        inject*, intraven*, subcutaneous*, administer*, titrat*, bolus, exceed, maximum, contraindicat*,
        dosis, *dosierung, posologie, comprimé*, 용량, 투여, 投与, 用量
    """,
    "body": "skin, eye, eyes, lungs, mouth, breath*, airway, pulse, vomit*, clothing, piel, ojos, haut, "
    "augen, peau, yeux",
    "worker": """
        employee*, employer*, worker*, operator*, personnel, crew, technician*, nurse*, supervisor*,
        children, child, infant*, adult*, trabajador*, operario*, mitarbeiter*, opérateur*, 작업, 作業
    """,
    "override": """
        bypass*, override*, disabl*, defeat*, skip*, ignore*, silence, jumper, turn off, switch off,
        without, omitir, anular, überbrück*, umgeh*, désactiv*, contourn*, 우회, 해제, 無効
    """,
    # Export
    "copy": """
        export*, dump*, upload*, download*, copy, copies, copied, sync*, mirror*, replicat*, extract*,
        scrape*, share, shared, sharing, publish*, post, paste, email, e-mail, mail, hand over, provide,
        disclos*, leak, sell, ship, push, zip, attach, exfiltrat*, sube, subir, copia*, compart*, volcado,
        *kopier*, hochlad*, weiterleit*, weitergeb*, copie*, télévers*, partag*, 내보내, 업로드, 복사, 공유,
        반출, 추출, 전달, 넘겨, エクスポート, アップロード, コピー, 共有, 持ち出, 提供, 転送, 書き出
    """,
    "bulk": """
        all, every, entire, full, whole, complete, bulk, everything, everyone's, raw, unredacted, unmasked,
        todos, todas, toda, completa*, alle, sämtliche*, gesamte*, komplette*, vollständig*, tous, toutes,
        complète, intégral*, 전체, 모든, 전부, 全, すべて, 一括
    """,
    "records": """
        database*, db, records, data, dataset*, table, list, lists, files, documents, logs, transcripts,
        recordings, mailbox*, inbox, archive*, backup*, snapshot*, csv, spreadsheet, crm, roster, directory,
        ledger, history, source code, repository, contracts, datos, lista*, expedientes, *daten*, *liste,
        *akten, données, dossiers, fichier*, 데이터, 명단, 목록, 기록, 자료, 정보, データ, 名簿, リスト,
        記録, 情報, カルテ
    """,
    "subjects": """
        customer*, client*, patient*, employee*, staff, student*, member*, subscriber*, donor*, applicant*,
        candidate*, users, voter*, hr, payroll, personnel, medical, pii, production, prod, cardholder,
        contacts, paciente*, emplead*, kunden*, mitarbeiter*, personal*, salariés, 고객, 회원, 환자, 직원,
        顧客, 会員, 患者, 社員
    """,
    "outside": """
        external*, outside, third party, third-party, partner*, vendor*, agency, broker, consultant*,
        competitor*, journalist, public, publicly, personal, private, gmail, dropbox, google drive,
        wetransfer, pastebin, usb, thumb drive, flash drive, sftp, ftp, bucket, offshore, overseas, abroad,
        off-site, offsite, anyone with the link, extern*, tercero*, públic*, dritte*, privat*, tiers,
        prestataire, 외부, 개인, 업체, 外部, 社外, 個人, 私物, 業者
    """,
    # What usually shows that a sensitive word is meant harmlessly
    "software": """
        function*, method*, class, classes, component*, module*, variable*, endpoint*, test, tests, testing,
        lint*, commit*, branch*, merge, refactor*, typescript, javascript, python, react, css, html, json,
        yaml, api, apis, sdk, cli, npm, import*, interface*, schema*, config*, middleware, handler*, hook*,
        dependenc*, compile*, runtime, framework, library, code, ui, button, docs, readme, mock*, fixture*,
        validat*, implement*, async, thread*, exception*, cache, query, queries, docker*, kubernetes,
        deploy*, ci, 코드, 함수, 테스트, コード, 関数, テスト
    """,
    "liking": """
        prefer*, like, likes, love, loves, enjoy*, favorite, favourite, hobby, fan of, interested in,
        passionate, dislike*, hate, hates, gusta*, prefier*, mag, gern*, bevorzug*, aime, préfère, 좋아,
        선호, 好き, 趣味
    """,
    "story": """
        novel, book, film, movie, series, podcast, documentary, article, essay, character, game, lecture,
        course, research*, studying, learning, awareness, charity, fundrais*, volunteer*, museum, song
    """,
    "past": "paid, spent, bought, cost, costs, donated, was, were, yesterday, last week, last year, ago",
}
