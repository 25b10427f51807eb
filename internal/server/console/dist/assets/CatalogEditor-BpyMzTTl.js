import{An as e,Bt as y,C,Ft as x,Gr as b,H as a,Ht as o,It as s,O,Ot as l,P,T,Vt as f,Yr as p,bn as m,k,mr as g,vt as _,xt as v}from"./index-DjA4pFiV.js";import{t}from"./Bench-Dzn0dU2Y.js";import{n,r,t as S}from"./useDocumentDraft-BSBqikyB.js";import{i,n as w,r as d,t as E}from"./usePreview-DbTZWPtV.js";import{t as D}from"./values-kF6eGAHT.js";import{t as c}from"./Review-3HBw4Gi4.js";import{n as h,t as A}from"./ReadOnly-MsoXJsI9.js";import{t as j}from"./SaveBar-DQmKyl75.js";var M=p(b(),1),N=g(),u=`apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;function F(){let{name:e}=o({from:`/edit/catalog`}),[C,x,b]=[v(`catalog`,e,u),a(`publish`),h(`catalog`,e)];return N.jsx(T,{title:e?`Fields of ${e}`:`New catalog`,under:e?N.jsx(y,{to:`/catalogs/$name`,params:{name:e},children:e}):N.jsx(y,{to:`/catalogs`,children:`Catalogs`}),children:b?N.jsx(A,{lock:b}):x?N.jsx(k,{query:C,children:y=>N.jsx(I,{stored:e,initial:y},e)}):N.jsx(O,{children:`Writing a catalog takes the role author.`})})}function I({stored:y,initial:b}){let{draft:a,text:o,base:O,lost:T,set:p,setText:k}=S(`catalog ${y??``}`,b),[g,v]=M.useState({}),[h,A]=M.useState(),[u,F]=[_().data,f()],I=w(e=>({text:o,values:D(g,e)}),async({text:e,values:y},C)=>s(l.POST(`/v1/previews/record`,{signal:C,body:{draft:await x(e),record:{name:``,values:y}}}))),L=new r(o).textAt([`metadata`,`name`]),R=L!==y&&u?.some(({metadata:e})=>e.name===L),z={what:`the catalog`,base:O,mine:o,theirs:b};return N.jsxs(N.Fragment,{children:[N.jsx(n,{...z,onMerge:p}),R&&N.jsxs(P,{tone:`warn`,children:[`There is a catalog `,L,` already. Give this one another name.`]}),N.jsxs(`div`,{className:`split`,children:[N.jsx(t,{text:o,onChange:k,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!y},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!y}],preview:I.answer}),N.jsx(C,{title:`Preview of the record form`,children:N.jsx(d,{preview:I,children:y=>y.length>0?N.jsx(i,{entries:y,values:g,errors:E(I.answer),onChange:({key:e},y)=>v({...g,[e]:y})}):N.jsx(e,{c:`dimmed`,children:`There are no fields to show.`})})})]}),N.jsx(j,{draft:a,lost:T,children:N.jsx(m,{variant:`filled`,disabled:R,onClick:()=>void x(o).then(A),children:`Review the plan`})}),h&&N.jsx(c,{title:`Save ${L}`,verb:`Save`,change:{files:[h]},onClose:()=>A(void 0),onStarted:a.discard,onReleased:()=>void F({to:`/catalogs/$name`,params:{name:L}}),children:N.jsx(n,{...z})})]})}export{F as CatalogEditor};